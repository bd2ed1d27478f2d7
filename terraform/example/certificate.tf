# These keys are in Terraform's state. To keep them out, store your own certificate in a secret and pass its ARN.
resource "tls_private_key" "authority" {
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_self_signed_cert" "authority" {
  private_key_pem       = tls_private_key.authority.private_key_pem
  is_ca_certificate     = true
  allowed_uses          = ["cert_signing"]
  validity_period_hours = 10 * 8760
  subject {
    common_name = "Firn authority"
  }
}

resource "tls_private_key" "nodes" {
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_cert_request" "nodes" {
  private_key_pem = tls_private_key.nodes.private_key_pem
  dns_names       = ["*.${local.domain}"]
  subject {
    common_name = "Firn nodes"
  }
}

resource "tls_locally_signed_cert" "nodes" {
  cert_request_pem      = tls_cert_request.nodes.cert_request_pem
  ca_private_key_pem    = tls_private_key.authority.private_key_pem
  ca_cert_pem           = tls_self_signed_cert.authority.cert_pem
  allowed_uses          = ["digital_signature", "server_auth"]
  validity_period_hours = 2 * 8760
  early_renewal_hours   = 8760
}

resource "aws_secretsmanager_secret" "keystore" {
  name_prefix = "firn-keystore-"
}

resource "aws_secretsmanager_secret_version" "keystore" {
  secret_id     = aws_secretsmanager_secret.keystore.id
  secret_string = "${tls_locally_signed_cert.nodes.cert_pem}${tls_private_key.nodes.private_key_pem_pkcs8}"
}
