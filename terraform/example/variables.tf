variable "client_cidrs" {
  description = "Who may reach the brokers. The VPC itself is 10.42.0.0/16."
  type        = set(string)
}

variable "region" {
  description = "The AWS region. It cannot be changed later."
  type        = string
  default     = "us-east-1"
}

variable "zones" {
  description = "The letters of three zones that have the instance type."
  type        = list(string)
  default     = ["a", "b", "c"]
}

variable "binary" {
  description = "What go run ./internal/release has built."
  type        = string
  default     = "../../dist/firn-linux-amd64"
}

variable "instance_type" {
  description = "A type with local NVMe, of the binary's architecture."
  type        = string
  default     = "i4i.large"
}

variable "replay_count" {
  description = "How many replay nodes to run."
  type        = number
  default     = 0
}

variable "settings" {
  description = "Further broker settings."
  type        = map(string)
  default     = {}
}
