# These only plan, so they need neither AWS nor an emulator. A mock provider would refuse the ephemeral secrets.
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "none"
  secret_key                  = "none"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

override_data {
  target = data.aws_ec2_instance_type.chosen
  values = { instance_storage_supported = true, supported_architectures = ["x86_64"] }
}

override_resource {
  target          = aws_s3_bucket.history
  override_during = plan
  values          = { id = "history", arn = "arn:aws:s3:::history" }
}

override_module {
  target  = module.secret
  outputs = { arn = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:own" }
}

override_data {
  target = data.aws_subnet.given[0]
  values = { availability_zone = "eu-west-1a" }
}

override_data {
  target = data.aws_subnet.given[1]
  values = { availability_zone = "eu-west-1b" }
}

override_data {
  target = data.aws_subnet.given[2]
  values = { availability_zone = "eu-west-1c" }
}

variables {
  vpc_id          = "vpc-1"
  subnet_ids      = ["subnet-a", "subnet-b", "subnet-c"]
  route_table_ids = ["rtb-1"]
  client_cidrs    = ["10.0.0.0/16"]
  tls_secret_arn  = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:tls"
  binary          = "files/firn.service"
  ami_id          = "ami-1"
  broker_count    = 4
  replay_count    = 1
}

run "clients_must_be_named" {
  command = plan
  variables { client_cidrs = [] }
  expect_failures = [var.client_cidrs]
}

run "two_brokers_are_no_cluster" {
  command = plan
  variables { broker_count = 2 }
  expect_failures = [var.broker_count]
}

run "secrets_stay_out_of_settings" {
  command = plan
  variables { settings = { "cluster.secret" = "sixteen or more characters" } }
  expect_failures = [var.settings]
}

run "a_value_cannot_add_a_setting" {
  command = plan
  variables { settings = { "num.partitions" = "3\nsuper.users=User:eve" } }
  expect_failures = [var.settings]
}

run "deploy" {
  command = plan
  assert {
    condition     = strcontains(output.server_properties["broker-4"], "broker.rack=eu-west-1a\n") && !strcontains(output.server_properties["broker-4"], "4@")
    error_message = "A fourth broker starts the zones over, and has no vote."
  }
  assert {
    condition     = alltrue([for node in aws_instance.node : node.metadata_options[0].http_tokens == "required" && !node.associate_public_ip_address])
    error_message = "Instances use IMDSv2, and have no public address."
  }
  assert {
    condition     = toset([for rule in aws_vpc_security_group_ingress_rule.outside : "${rule.cidr_ipv4} ${rule.to_port}"]) == toset(["10.0.0.0/16 9094"])
    error_message = "Only the Kafka port is open, and only to the clients."
  }
  assert {
    condition     = !can(regex("Put|Delete|Abort", aws_iam_role_policy.history["replay"].policy)) && jsondecode(aws_iam_role_policy.start["replay"].policy).Statement[1].Resource == [var.tls_secret_arn]
    error_message = "A replay node writes nothing, and gets none of the cluster's secrets."
  }
  assert {
    condition     = jsondecode(aws_s3_bucket_policy.history.policy).Statement[0].Condition.Bool["aws:SecureTransport"] == "false"
    error_message = "The bucket refuses plain HTTP."
  }
}

run "name_it" {
  plan_options { target = [terraform_data.identity] }
}

run "a_new_name_is_refused" {
  command = plan
  variables { name = "other" }
  expect_failures = [terraform_data.identity]
}
