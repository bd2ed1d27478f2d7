output "firn" {
  description = "All of the module's outputs."
  value       = module.firn
}

output "authority" {
  description = "Save this as ca.pem."
  value       = tls_self_signed_cert.authority.cert_pem
}

output "client_properties" {
  description = "Save this as client.properties, beside ca.pem."
  value       = "${module.firn.client_properties}ssl.truststore.type=PEM\nssl.truststore.location=ca.pem\n"
}

output "admin_secret_arn" {
  description = "The secret with the password of the user admin."
  value       = module.firn.admin_secret_arn
}
