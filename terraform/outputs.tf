locals {
  addresses = { for role in ["broker", "replay"] : role => [
    for name, node in local.nodes : "${aws_route53_record.node[name].name}:9094" if node.role == role
  ] }
}

output "bootstrap_servers" {
  description = "The brokers, for bootstrap.servers or --brokers."
  value       = join(",", local.addresses.broker)
}

output "replay_servers" {
  description = "The replay nodes. Each stands alone, so give a client one of them."
  value       = local.addresses.replay
}

output "client_properties" {
  description = "A client's settings, but for its login and a private authority."
  value       = <<-EOT
    bootstrap.servers=${join(",", local.addresses.broker)}
    security.protocol=SASL_SSL
    sasl.mechanism=SCRAM-SHA-512
  EOT
}

output "admin_secret_arn" {
  description = "The secret with the password of the user admin."
  value       = module.secret["admin-password"].arn
}

output "bucket_url" {
  description = "For firn bucket and firn restore."
  value       = "s3://${aws_s3_bucket.history.id}/${local.prefix}"
}

output "role_names" {
  description = "The instances' IAM roles, to which further policies can be attached."
  value       = { for role, resource in aws_iam_role.role : role => resource.name }
}

output "server_properties" {
  description = "The settings that each node gets when it is next replaced."
  value       = { for name, files in local.files : name => files["/etc/firn/server.properties"] }
}
