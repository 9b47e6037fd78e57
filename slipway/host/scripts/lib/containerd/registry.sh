# shellcheck shell=bash disable=SC2154
# ctr takes a password only on its command line, and would send it to every server that it tries. So each pull gets
# a hosts.toml of its own, in which each server has the header that it accepts.

# authorization MANIFEST_URL AUTHORITY_FILE LOGIN: the login itself, or the token that the registry gives for it.
# Without a login it is the registry's token for anyone, or nothing.
authorization() {
  local ask=(curl --silent --max-time "$(scaled 15)" ${2:+--cacert "$2"}) challenge realm name answer terms=()
  challenge=$("${ask[@]}" --head "$1" | grep -i '^www-authenticate: *bearer' || true)
  realm=$(sed -nE 's/.*realm="([^"]+)".*/\1/p' <<<"$challenge")
  if [[ $realm == https://* || ($realm == http://* && $1 == http://*) ]]; then
    for name in service scope; do
      [[ ! $challenge =~ $name=\"([^\"]+)\" ]] || terms+=(--data-urlencode "$name=${BASH_REMATCH[1]}")
    done
    answer=$("${ask[@]}" --get "${terms[@]}" --header @- "$realm" < <(echo "${3:+Authorization: Basic $3}") || true)
    if [[ $answer =~ \"(access_)?token\"[[:space:]]*:[[:space:]]*\"([^\"]+)\" ]]; then
      echo "Bearer ${BASH_REMATCH[2]//\\\//\/}"
      return
    fi
  fi
  echo "${3:+Basic $3}"
}

# hosts_for IMAGE: prints the folder for ctr's --hosts-dir.
hosts_for() {
  local index folder registry text=
  for index in "${!login_images[@]}"; do
    [[ ${login_images[index]} == "$1" ]] || continue
    text=${text:-${login_hosts[index]}} registry=${login_registries[index]}
    text=${text//"${login_marks[index]}"/"$(authorization "${login_urls[index]}" "${login_authorities[index]}" "${logins[index]}")"}
  done
  if [[ -z $text ]]; then
    echo /etc/containerd/certs.d
    return
  fi
  folder=$(mktemp -d "$work/hosts.XXXXXX")
  mkdir "$folder/$registry"
  printf %s "$text" >"$folder/$registry/hosts.toml"
  echo "$folder"
}
