# A whole deployment: a VPC with no way to the internet, a private certificate authority, and Firn.
terraform {
  required_version = ">= 1.11"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
    tls = {
      source  = "hashicorp/tls"
      version = "~> 4.0"
    }
  }
}

provider "aws" {
  region = var.region
}

locals {
  domain = "firn.internal"
}

module "firn" {
  source          = "./.."
  domain          = local.domain
  vpc_id          = aws_vpc.main.id
  subnet_ids      = aws_subnet.private[*].id
  route_table_ids = [aws_vpc.main.main_route_table_id]
  client_cidrs    = var.client_cidrs
  tls_secret_arn  = aws_secretsmanager_secret_version.keystore.secret_id
  binary          = var.binary
  instance_type   = var.instance_type
  replay_count    = var.replay_count
  settings        = var.settings
}

resource "aws_vpc" "main" {
  cidr_block           = "10.42.0.0/16"
  enable_dns_hostnames = true
  tags                 = { Name = "firn" }
}

resource "aws_subnet" "private" {
  count             = length(var.zones)
  vpc_id            = aws_vpc.main.id
  availability_zone = "${var.region}${var.zones[count.index]}"
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 4, count.index)
  lifecycle {
    ignore_changes = [availability_zone] # a new subnet would take its broker with it
  }
}

resource "aws_security_group" "endpoint" {
  name_prefix = "firn-endpoint-"
  description = "Secrets Manager"
  vpc_id      = aws_vpc.main.id
  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = [aws_vpc.main.cidr_block]
  }
}

resource "aws_vpc_endpoint" "secrets" {
  vpc_id              = aws_vpc.main.id
  service_name        = "com.amazonaws.${var.region}.secretsmanager"
  vpc_endpoint_type   = "Interface"
  subnet_ids          = aws_subnet.private[*].id
  security_group_ids  = [aws_security_group.endpoint.id]
  private_dns_enabled = true
}
