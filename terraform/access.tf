locals {
  roles = toset(var.replay_count > 0 ? ["broker", "replay"] : ["broker"])
}

module "secret" {
  source      = "./secret"
  for_each    = toset(["admin-password", "cluster-secret"])
  name_prefix = "${var.name}-${each.key}-"
  depends_on  = [terraform_data.identity]
}

resource "aws_iam_role" "role" {
  for_each    = local.roles
  name_prefix = "${var.name}-${each.key}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
  depends_on = [terraform_data.identity]
}

# Listing covers the whole bucket, since without that S3 calls a missing key forbidden.
resource "aws_iam_role_policy" "history" {
  for_each = local.roles
  name     = "history"
  role     = aws_iam_role.role[each.key].id
  policy   = templatefile("${path.module}/files/${each.key}-policy.json", { bucket = aws_s3_bucket.history.arn, prefix = local.prefix })
}

resource "aws_iam_role_policy" "start" {
  for_each = local.roles
  name     = "start"
  role     = aws_iam_role.role[each.key].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "s3:GetObject", Resource = "${aws_s3_bucket.history.arn}/releases/*" },
      {
        Effect   = "Allow"
        Action   = "secretsmanager:GetSecretValue"
        Resource = concat([var.tls_secret_arn], [for secret in module.secret : secret.arn if each.key == "broker"])
      },
    ]
  })
}

resource "aws_iam_instance_profile" "role" {
  for_each    = local.roles
  name_prefix = "${var.name}-${each.key}-"
  role        = aws_iam_role.role[each.key].name
}
