variable "name" {
  description = "Names the cluster's resources. It cannot be changed later."
  type        = string
  default     = "firn"
  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "The name must have 2 to 24 lower-case letters, digits and hyphens."
  }
}

variable "domain" {
  description = "A private DNS zone to create, in which broker N is broker-N. It cannot be changed later."
  type        = string
  default     = "firn.internal"
  validation {
    condition     = can(regex("^[a-z0-9-]+(\\.[a-z0-9-]+)+$", var.domain))
    error_message = "The domain must be a name such as firn.internal."
  }
}

variable "vpc_id" {
  description = "The VPC, which must resolve private zones and reach Secrets Manager. It cannot be changed later."
  type        = string
}

variable "subnet_ids" {
  description = "Private subnets in different zones. Nodes take them in turn."
  type        = list(string)
  validation {
    condition     = length(var.subnet_ids) >= 3
    error_message = "Give at least three subnets, each in another zone."
  }
}

variable "route_table_ids" {
  description = "The subnets' route tables, for an S3 gateway endpoint. Leave it empty if they have one."
  type        = list(string)
}

variable "client_cidrs" {
  description = "Who may reach the Kafka port, 9094."
  type        = set(string)
  validation {
    condition     = length(var.client_cidrs) > 0 && alltrue([for cidr in var.client_cidrs : can(cidrnetmask(cidr))])
    error_message = "Give at least one IPv4 range, such as 10.0.0.0/16."
  }
}

variable "monitoring_cidrs" {
  description = "Who may reach the console and /metrics on port 9080, where logins are not encrypted."
  type        = set(string)
  default     = []
}

variable "tls_secret_arn" {
  description = "A secret whose text is a PEM certificate for *.DOMAIN, its chain and its unencrypted key."
  type        = string
}

variable "binary" {
  description = "The path of a Linux binary of Firn for the instances' architecture."
  type        = string
}

variable "instance_type" {
  description = "A type with local NVMe. Several disks are striped."
  type        = string
  default     = "i4i.large"
}

variable "ami_id" {
  description = "An image with cloud-init, systemd and the AWS CLI. The default is the latest Amazon Linux 2023."
  type        = string
  default     = null
}

variable "broker_count" {
  description = "How many brokers there are. The first three vote. Decommission the last before lowering it."
  type        = number
  default     = 3
  validation {
    condition     = var.broker_count >= 3
    error_message = "A cluster needs at least three brokers."
  }
}

variable "replay_count" {
  description = "How many replay nodes serve the bucket with read access only."
  type        = number
  default     = 0
}

variable "settings" {
  description = "Further broker settings. They are readable in user data, so give no secrets."
  type        = map(string)
  default     = {}
  validation {
    condition     = alltrue([for key, value in var.settings : can(regex("^[a-z0-9.]+$", key)) && !can(regex("[\\r\\n]", value))])
    error_message = "Each setting must be a name such as num.partitions, with a value of one line."
  }
  validation {
    condition     = !anytrue([for key in keys(var.settings) : can(regex("^(node\\.id|broker\\.(id|rack)|(advertised\\.)?listeners|log\\.dirs?|controller\\..*|bucket\\.(url|read\\.only)|ssl\\.keystore\\..*|bootstrap\\..*|cluster\\.secret)$", key))])
    error_message = "The module sets the nodes' identity, listeners, folder, bucket and secrets itself."
  }
}
