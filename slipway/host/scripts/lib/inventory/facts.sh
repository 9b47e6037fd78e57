# shellcheck shell=bash disable=SC2154
# Compares the host with its inventory, and prints what inventory_facts.py reads. No file's content is printed.
. lib/inventory/base.sh
. lib/host-settings.sh

# same_lines PATTERN FILE FILE
same_lines() { [[ $(grep -e "$1" "$2") == "$(grep -e "$1" "$3")" ]]; }

is_sound() {
  case $1 in
    *.crt) openssl x509 -noout -in "$1" ;;
    *.key) openssl pkey -noout -passin pass: -in "$1" ;;
    *.pub) openssl pkey -noout -pubin -in "$1" ;;
    *) same_lines '^ *server: ' "$1" "$copies$1" && grep --quiet client-key "$1" ;;
  esac &>/dev/null
}

# Hardening may take permissions away from the group and from others.
has_its_mode() {
  local mode owner wanted wanted_owner
  { read -r mode owner && read -r wanted wanted_owner; } < <(stat --format '%a %u:%g' "$1" "$copies$1") || return 0
  [[ $owner == "$wanted_owner" ]] && (((8#$mode & ~8#$wanted) == 0 && (8#$wanted & ~8#$mode & 8#500) == 0))
}

# change_of WATCH PATH: sets `change`.
change_of() {
  local copy=$copies$2
  change=''
  if [[ ! -f $2 ]]; then
    change=missing
  elif [[ $1 == program ]]; then
    [[ -x $2 && $(signature "$2") == "$(<"$copy")" ]] || change=edited
  elif [[ $1 == plugin || -L $copy ]]; then
    :
  elif [[ $1 == content ]] && ! cmp --silent "$2" "$copy"; then
    change=edited
    same_lines '^ *image: ' "$2" "$copy" || change=image
  elif [[ ! -s $2 && -s $copy ]] || { [[ $1 == credential ]] && ! cmp --silent "$2" "$copy" && ! is_sound "$2"; }; then
    change=damaged
  elif [[ ! -L $2 ]] && ! has_its_mode "$2"; then
    change=mode
  fi
}

# Whether the file is half of a certificate authority, or of the ServiceAccounts' key, that was since replaced by hand.
was_rotated() {
  local other
  [[ $1 == "$pki"/@(*ca|sa).* ]] || return 1
  for other in "${1%.*}".{crt,key,pub}; do
    [[ -e $copies$other ]] && ! cmp --silent "$other" "$copies$other" && is_sound "$other" && return
  done
  return 1
}

# Whether a script that is at work, or that a power cut has ended, has written or removed the file.
is_being_written() {
  [[ -e $inventory/before && $(awk -v path="$1" '$2 == path' "$inventory/before") != "$(versions_of <<<"$1")" ]]
}

file_facts() {
  local rows watch path change sum size small=()
  local -A sums=()
  rows=$(rows_below "$copies")
  [[ -n $rows ]] || return 0
  # Two processes rule out most files, where each file would need several.
  while read -r watch _ _ path; do
    [[ $watch != content && $watch != credential ]] || small+=("$path" "$copies$path")
  done <<<"$rows"
  while read -r sum size path; do sums[$path]+="$sum $size "; done < <(
    cksum /dev/null "${small[@]}" 2>/dev/null || true
    stat --format '%a %u:%g %n' /dev/null "${small[@]}" 2>/dev/null || true
  )
  while read -r watch _ _ path; do
    echo "inventory.copied=$path"
    [[ ${sums[$path]:-none} != "${sums[$copies$path]:-}" ]] || continue
    change_of "$watch" "$path"
    [[ $change != @(missing|damaged) ]] || ! was_rotated "$path" || change=rotated
    [[ -z $change ]] || is_being_written "$path" || echo "inventory.file=$change $path"
  done <<<"$rows"
  echo "inventory.kubelet=$(readlink "$copies/usr/local/bin/kubelet" || true)"
}

unit_facts() {
  local units=(containerd) unit
  for unit in "$state"/units/*; do [[ ! -e $unit ]] || units+=("${unit##*/}"); done
  for unit in "$state"/files/host/etc/systemd/system/slipway-*.service.owned; do
    [[ ! -e $unit ]] || units+=("$(basename "$unit" .owned)")
  done
  systemctl show --property Id,LoadState,ActiveState,SubState,UnitFileState,Job "${units[@]}" 2>/dev/null | awk -F= '
    function report() {
      if (sub(/\.service$/, "", of["Id"]) || of["Id"])
        print "inventory.unit=" of["Id"] "," of["LoadState"] "," of["ActiveState"] "," of["SubState"] "," of["UnitFileState"] "," of["Job"]
      split("", of)
    }
    NF { of[$1] = $2 } !NF { report() } END { report() }' || true
  entries "$inventory/owed" | sed 's/^/inventory.owed=/'
}

# as_written PATH...: the lines of those of Slipway's files that this host has or should have.
as_written() {
  local path
  for path; do cat "$copies$path" 2>/dev/null || cat "$path" 2>/dev/null || true; done
}

kernel_facts() {
  local name wanted value module
  # Not accept_ra, which is written with slashes: network managers take it over.
  as_written /etc/sysctl.d/zz-slipway{,-ipv6}.conf | sed -nE 's/^(net\.\S+) = (\S+)$/\1 \2/p' | while read -r name wanted; do
    value=$(sysctl --values "$name" 2>/dev/null) || continue
    [[ $value == "$wanted" || -e $tuned/$name.now ]] || echo "inventory.sysctl=$name $value $wanted"
  done
  as_written /etc/modules-load.d/slipway.conf | while read -r module; do
    [[ -d /sys/module/$module || $(modprobe --dry-run --verbose "$module" 2>/dev/null) != *insmod* ]] || echo "inventory.module=$module"
  done
}

# What no copy can bring back.
data_facts() {
  local certificate
  if as_written /etc/kubernetes/manifests/etcd.yaml | grep -e '--data-dir=/var/lib/etcd$' >/dev/null && [[ ! -d /var/lib/etcd/member ]]; then
    echo inventory.lacks=etcd-data
  fi
  certificate=$(as_written /etc/kubernetes/kubelet.conf | sed -n 's/^ *client-certificate: //p')
  [[ $certificate != /* ]] || openssl x509 -noout -checkend 0 -in "$certificate" &>/dev/null || echo inventory.lacks=kubelet-certificate
}

# Prints a sentence for each of the user's own settings that no longer holds.
changed_host_settings() {
  local path file package module entry
  placed_files | while IFS= read -r path; do
    if [[ ! -f $path ]]; then
      echo "$path is missing"
    elif ! cmp --silent "$placed$path" "$path"; then
      echo "$path was edited"
    elif [[ $(stat -c %a:%u:%g "$placed$path") != "$(stat -c %a:%u:%g "$path")" ]]; then
      stat -c "%n has the mode %04a and the owner %U:%G" "$path"
    fi
  done
  for file in "$modules_file" "$sysctls_file"; do
    [[ ! -e $state/custom/${file##*/} ]] || cmp --silent "$state/custom/${file##*/}" "$file" || echo "$file was edited"
  done
  for package in $(cat "$wanted_packages" 2>/dev/null || entries "$installed"); do
    has_package "$package" || echo "the package $package is missing"
  done
  for module in $(entries "$loaded"); do
    # By an alias, a module has no folder of this name. For one that is loaded, modprobe has nothing to do.
    [[ -d /sys/module/${module//-/_} || -z $(modprobe --dry-run --verbose "$module" 2>&1) ]] || echo "the module $module is not loaded"
  done
  for entry in $(entries "$tuned" | sed -n 's/\.now$//p'); do
    [[ $(sysctl --values "${entry//,//}" 2>/dev/null) == "$(<"$tuned/$entry.now")" ]] || echo "${entry//,//} was changed"
  done
}

inventory_facts() {
  local package etcd=/var/lib/etcd
  [[ -d $state/stamp ]] || return 0
  file_facts
  [[ ! -d $copies$etcd ]] || has_its_mode "$etcd/" || echo "inventory.file=mode $etcd"
  unit_facts
  kernel_facts
  [[ ! -e $inventory/packages ]] || while read -r package; do
    has_package "$package" || echo "inventory.package=$package"
  done <"$inventory/packages"
  changed_host_settings | sed 's/^/inventory.host_setting=/'
}
