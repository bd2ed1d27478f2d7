#!/usr/bin/env bash
# Gives the broker its binary, its disk and its secrets. Each step can be repeated.
set -euo pipefail
# shellcheck source=/dev/null
source /etc/firn/instance # AWS_REGION, BINARY_URL, BINARY_SHA256, TLS_SECRET, ADMIN_SECRET and CLUSTER_SECRET
export AWS_REGION
data=/var/lib/firn

install_binary() {
  local download=/usr/bin/firn.download
  [[ -x /usr/bin/firn ]] && return
  aws s3 cp --only-show-errors "$BINARY_URL" "$download"
  sha256sum --check --quiet <<<"$BINARY_SHA256  $download"
  chmod 0755 "$download"
  mv "$download" /usr/bin/firn
}

# A reboot keeps what is on the instance store, and a stop empties it. Only a disk with no signature at all is formatted.
mount_disk() {
  local disks device status=0
  mountpoint --quiet "$data" && return
  mapfile -t disks < <(lsblk --nodeps --noheadings --paths --output NAME,MODEL | awk '/Instance Storage/ {print $1}')
  case ${#disks[@]} in
  0)
    echo "this instance type has no local NVMe" >&2
    return 1
    ;;
  1) device=${disks[0]} ;;
  *)
    device=/dev/md/firn
    command -v mdadm >/dev/null || dnf install --assumeyes mdadm
    if ! mdadm --examine "${disks[0]}" &>/dev/null; then
      mdadm --create "$device" --run --name firn --homehost any --level 0 --raid-devices "${#disks[@]}" "${disks[@]}"
    elif [[ ! -e $device ]]; then
      mdadm --assemble "$device" "${disks[@]}"
    fi
    ;;
  esac
  blkid --probe "$device" >/dev/null || status=$?
  if ((status == 2)); then
    mkfs.xfs -K "$device"
  fi
  mount -o noatime "$device" "$data"
}

secret() { aws secretsmanager get-secret-value --secret-id "$1" --query SecretString --output text; }

# They are kept in memory only.
fetch_secrets() {
  install -d -m 0750 -g firn /run/firn
  umask 0027
  secret "$TLS_SECRET" >/run/firn/keystore.pem
  if [[ -n $CLUSTER_SECRET ]]; then # which a replay node does not get
    secret "$ADMIN_SECRET" >/run/firn/admin-password
    secret "$CLUSTER_SECRET" | sed 's/^/FIRN_CLUSTER_SECRET=/' >/run/firn/env
  fi
  chgrp firn /run/firn/*
}

install_binary
mount_disk
chown firn: "$data"
fetch_secrets
