data "aws_region" "current" {}

data "aws_subnet" "given" {
  count = length(var.subnet_ids)
  id    = var.subnet_ids[count.index]
}

# Traffic to S3 is free through this, and is not through a NAT gateway.
resource "aws_vpc_endpoint" "s3" {
  count           = length(var.route_table_ids) > 0 ? 1 : 0
  vpc_id          = var.vpc_id
  service_name    = "com.amazonaws.${data.aws_region.current.region}.s3"
  route_table_ids = var.route_table_ids
}

resource "aws_security_group" "role" {
  for_each    = local.roles
  name_prefix = "${var.name}-${each.key}-"
  description = "Firn ${each.key} nodes"
  vpc_id      = var.vpc_id
  depends_on  = [terraform_data.identity]
}

locals {
  openings = merge([for role in local.roles : merge(
    { for cidr in var.client_cidrs : "${role} 9094 ${cidr}" => { role = role, port = 9094, cidr = cidr } },
    { for cidr in var.monitoring_cidrs : "${role} 9080 ${cidr}" => { role = role, port = 9080, cidr = cidr } },
  )]...)
}

resource "aws_vpc_security_group_ingress_rule" "outside" {
  for_each          = local.openings
  security_group_id = aws_security_group.role[each.value.role].id
  cidr_ipv4         = each.value.cidr
  ip_protocol       = "tcp"
  from_port         = each.value.port
  to_port           = each.value.port
}

resource "aws_vpc_security_group_ingress_rule" "peers" {
  security_group_id            = aws_security_group.role["broker"].id
  referenced_security_group_id = aws_security_group.role["broker"].id
  ip_protocol                  = "tcp"
  from_port                    = 9093
  to_port                      = 9093
}

resource "aws_vpc_security_group_egress_rule" "peers" {
  security_group_id            = aws_security_group.role["broker"].id
  referenced_security_group_id = aws_security_group.role["broker"].id
  ip_protocol                  = "tcp"
  from_port                    = 9093
  to_port                      = 9093
}

resource "aws_vpc_security_group_egress_rule" "aws" {
  for_each          = local.roles
  security_group_id = aws_security_group.role[each.key].id
  description       = "S3 and Secrets Manager"
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

resource "aws_route53_zone" "private" {
  name = var.domain
  vpc {
    vpc_id     = var.vpc_id
    vpc_region = data.aws_region.current.region
  }
  depends_on = [terraform_data.identity]
}

# A replaced instance keeps its name.
resource "aws_route53_record" "node" {
  for_each = local.nodes
  zone_id  = aws_route53_zone.private.zone_id
  name     = each.value.host
  type     = "A"
  ttl      = 10
  records  = [aws_instance.node[each.key].private_ip]
}
