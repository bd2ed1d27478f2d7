# A change of these would replace the bucket, the roles or the names under all brokers at once.
resource "terraform_data" "identity" {
  input = { name = var.name, domain = var.domain, vpc_id = var.vpc_id }
  lifecycle {
    ignore_changes = [input]
    postcondition {
      condition     = self.input == { name = var.name, domain = var.domain, vpc_id = var.vpc_id }
      error_message = "The name, domain and vpc_id of a cluster cannot be changed."
    }
  }
}

data "aws_ec2_instance_type" "chosen" {
  instance_type = var.instance_type
  lifecycle {
    postcondition {
      condition     = self.instance_storage_supported
      error_message = "The instance type must have local NVMe, as i4i, i4g and m7gd do."
    }
  }
}

data "aws_ssm_parameter" "image" {
  count = var.ami_id == null ? 1 : 0
  name  = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-${contains(data.aws_ec2_instance_type.chosen.supported_architectures, "arm64") ? "arm64" : "x86_64"}"
}

locals {
  nodes = merge([for role, size in { broker = var.broker_count, replay = var.replay_count } : {
    for i in range(size) : "${role}-${i + 1}" => { role = role, id = i + 1, host = "${role}-${i + 1}.${var.domain}", subnet = i % length(var.subnet_ids) }
  }]...)

  settings = { for name, node in local.nodes : name => merge(
    {
      "node.id"                 = node.id
      "broker.rack"             = data.aws_subnet.given[node.subnet].availability_zone
      "log.dirs"                = "/var/lib/firn/data"
      "advertised.listeners"    = "SASL_SSL://${node.host}:9094"
      "sasl.enabled.mechanisms" = "SCRAM-SHA-256,SCRAM-SHA-512"
      "ssl.keystore.location"   = "/run/firn/keystore.pem"
      "http.listener"           = "0.0.0.0:9080"
      "bucket.url"              = "s3://${aws_s3_bucket.history.id}/${local.prefix}"
      "bucket.region"           = data.aws_region.current.region
    },
    node.role == "broker" ? {
      "listeners"                = "SASL_SSL://0.0.0.0:9094,CONTROLLER://0.0.0.0:9093"
      "advertised.listeners"     = "SASL_SSL://${node.host}:9094,CONTROLLER://${node.host}:9093"
      "controller.quorum.voters" = join(",", [for id in [1, 2, 3] : "${id}@broker-${id}.${var.domain}:9093"])
      "bootstrap.user"           = "admin"
      "bootstrap.password.file"  = "/run/firn/admin-password"
      } : {
      "listeners"        = "SASL_SSL://0.0.0.0:9094"
      "bucket.read.only" = "true"
    },
    var.settings,
  ) }

  files = { for name, node in local.nodes : name => {
    "/etc/firn/server.properties" = join("", [for key, value in local.settings[name] : "${key}=${replace(value, "\\", "\\\\")}\n"])
    "/etc/firn/instance" = join("", [for key, value in {
      AWS_REGION     = data.aws_region.current.region
      BINARY_URL     = "s3://${aws_s3_object.binary.bucket}/${aws_s3_object.binary.key}"
      BINARY_SHA256  = filesha256(var.binary)
      TLS_SECRET     = var.tls_secret_arn
      ADMIN_SECRET   = node.role == "broker" ? module.secret["admin-password"].arn : ""
      CLUSTER_SECRET = node.role == "broker" ? module.secret["cluster-secret"].arn : ""
    } : "${key}='${replace(value, "'", "")}'\n"])
    "/usr/local/sbin/firn-prepare"                    = file("${path.module}/files/prepare.sh")
    "/etc/systemd/system/firn.service"                = file("${path.module}/files/firn.service")
    "/etc/systemd/system/firn.service.d/prepare.conf" = file("${path.module}/files/prepare.conf")
    "/etc/systemd/system/firn-prepare.service"        = file("${path.module}/files/firn-prepare.service")
  } }
}

resource "aws_instance" "node" {
  for_each                    = local.nodes
  ami                         = coalesce(var.ami_id, one(data.aws_ssm_parameter.image[*].insecure_value))
  instance_type               = var.instance_type
  subnet_id                   = var.subnet_ids[each.value.subnet]
  vpc_security_group_ids      = [aws_security_group.role[each.value.role].id]
  iam_instance_profile        = aws_iam_instance_profile.role[each.value.role].name
  associate_public_ip_address = false
  tags                        = { Name = "${var.name}-${each.key}" }

  metadata_options {
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }
  root_block_device {
    encrypted   = true
    volume_size = 20
    volume_type = "gp3"
  }
  user_data = "#cloud-config\n${yamlencode({
    users = ["default", { name = "firn", system = true, shell = "/sbin/nologin" }]
    write_files = [for path, content in local.files[each.key] :
      { path = path, content = content, permissions = startswith(content, "#!") ? "0755" : "0644" }
    ]
    runcmd = [["mkdir", "-p", "/var/lib/firn"], ["systemctl", "enable", "--now", "--no-block", "firn.service"]]
  })}"

  depends_on = [aws_iam_role_policy.history, aws_iam_role_policy.start, aws_vpc_endpoint.s3]
  lifecycle {
    # Stopping an instance empties its disk. So no change reaches a node until -replace names it.
    ignore_changes = all
    precondition {
      condition     = length(distinct(data.aws_subnet.given[*].availability_zone)) == length(var.subnet_ids)
      error_message = "Each subnet must be in another zone."
    }
  }
}
