# shellcheck shell=bash disable=SC2154
# Edits of the files that say which CAs a host trusts. Each can run twice, and keeps the file's mode.

# overwrite PATH, from standard input, which may come from that very file.
overwrite() {
  local text
  text=$(cat)
  [[ -n $text ]] || fail "$1 would be left empty"
  printf '%s\n' "$text" | put "$1" "$(stat --dereference --format %a "$1" 2>/dev/null || echo 600)"
}

# trust_also PATH PEM
trust_also() { [[ $(<"$1") == *"${2%$'\n'}"* ]] || printf '%s\n%s' "$(<"$1")" "$2" | overwrite "$1"; }

# trust_only PATH PEM
trust_only() { printf %s "$2" | overwrite "$1"; }

# trust_first PATH PEM. kubeadm takes the first certificate of a file for the one that signs.
trust_first() {
  local all
  all=$(<"$1")
  printf '%s%s\n' "$2" "${all/"${2%$'\n'}"/}" | sed '/^$/d' | overwrite "$1"
}

# with_trust KUBECONFIG [CA_FILE]: prints it with the CAs of that file, by default ca.crt.
with_trust() { sed "s|^\( *certificate-authority-data: \).*|\1$(base64 --wrap 0 "${2:-$pki/ca.crt}")|" "$1"; }

update_kubeconfigs() {
  local file
  for file in /etc/kubernetes/{kubelet,admin,super-admin,controller-manager,scheduler}.conf; do
    [[ ! -e $file ]] || with_trust "$file" | overwrite "$file"
  done
}
