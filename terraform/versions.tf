# A Firn cluster on AWS. docs/deployment.md describes it, and example/ is a whole deployment.
terraform {
  required_version = ">= 1.11"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}
