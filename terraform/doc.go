// Package terraform has no code, only the test that applies the module in this folder to an emulator of AWS.
//
//	go test -tags realparts ./terraform
//
// It needs terraform, tflint, moto_server and minio on PATH.
package terraform
