# shellcheck shell=bash disable=SC2154,SC2034
# Decides whether a kubelet may have the serving certificate that it asks for. Whatever comes from a request or from a
# Node was written by a kubelet, and may be anything.
#
# The caller fills these maps, by the keys of `key_of`:
#   owner[KEY]       the fixed node to which Slipway gave this name or address
#   claimants[KEY]   the nodes that report it, each between spaces
#   reserved[KEY]    set if it is the API's. A key may be a pattern.

# key_of TEXT: sets `key` to a name in lower case, or to an address as @ and 32 hex digits, so that each has one spelling.
key_of() {
  local before after group
  key=${1,,}
  if [[ $key =~ ^(0|[1-9][0-9]{0,2})\.(0|[1-9][0-9]{0,2})\.(0|[1-9][0-9]{0,2})\.(0|[1-9][0-9]{0,2})$ ]]; then
    printf -v key '@00000000000000000000ffff%02x%02x%02x%02x' "${BASH_REMATCH[@]:1}"
  elif [[ $key == *:* && $key =~ ^[0-9a-f:]+$ ]]; then
    IFS=: read -ra before <<<"${key%%::*}"
    after=()
    [[ $key != *::* ]] || IFS=: read -ra after <<<"${key#*::}"
    while ((${#before[@]} + ${#after[@]} < 8)); do before+=(0); done
    key=@
    for group in "${before[@]}" "${after[@]}"; do printf -v key '%s%4s' "$key" "$group"; done
    key=${key// /0}
  fi
}

# Takes the DER element at `bytes[at]`: sets `tag` and `size`, and moves `at` to its content.
enter() {
  tag=${bytes[at]:-} size=$((16#${bytes[at + 1]:-ff})) at=$((at + 2))
  case $size in
    129) size=$((16#${bytes[at]:-0})) at=$((at + 1)) ;;
    130) size=$((16#${bytes[at]:-0}${bytes[at + 1]:-0})) at=$((at + 2)) ;;
    *) ((size < 128)) || return 1 ;;
  esac
  ((at + size <= ${#bytes[@]}))
}

# read_request NODE BASE64: sets `names` to those that the request asks for. It fails unless a kubelet could have made it.
# This reads the bytes, because in openssl's text a name with a line break could hide the names after it.
read_request() {
  local block=$'^-----BEGIN CERTIFICATE REQUEST-----\n([A-Za-z0-9+/=\n]+)\n-----END CERTIFICATE REQUEST-----$'
  local extension=' 06 03 55 1d 11' body hex bytes at=0 tag size end name
  names=()
  ((${#2} < 16384)) && [[ $(base64 --decode <<<"$2" | tr '\0' '?') =~ $block ]] || return 1
  body=${BASH_REMATCH[1]}
  [[ $(base64 --decode <<<"$body" | openssl req -inform DER -noout -subject -nameopt RFC2253) == \
    "subject=CN=system:node:$1,O=system:nodes" ]] || return 1
  hex=$(base64 --decode <<<"$body" | od -An -v -tx1 | tr -d '\n')
  [[ $hex == *"$extension"* && ${hex#*"$extension"} != *"$extension"* ]] || return 1
  read -ra bytes <<<"${hex#*"$extension"}"
  enter && [[ $tag == 04 ]] && enter && [[ $tag == 30 ]] || return 1
  for ((end = at + size; at < end; at += size)); do
    enter || return 1
    case $tag:$size in
      87:4) printf -v name '%d.%d.%d.%d' "0x${bytes[at]}" "0x${bytes[at + 1]}" "0x${bytes[at + 2]}" "0x${bytes[at + 3]}" ;;
      87:16) printf -v name '%s%s:' "${bytes[@]:at:16}" && name=${name%:} ;;
      82:[1-9]*)
        printf -v name '\\x%s' "${bytes[@]:at:size}"
        printf -v name %b "$name"
        [[ ${#name} == "$size" && $name =~ ^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$ ]] || return 1
        ;;
      *) return 1 ;;
    esac
    names+=("$name")
  done
  ((${#names[@]}))
}

# Whether `key` is one of `reserved`, or in one of `reserved_ranges`, which are each FIRST-LAST in hex.
is_reserved() {
  local each
  for each in "${!reserved[@]}"; do
    # shellcheck disable=SC2053
    [[ $key != $each ]] || return 0
  done
  for each in "${reserved_ranges[@]}"; do
    [[ $key != @* || $key < @${each%-*} || $key > @${each#*-} ]] || return 0
  done
  return 1
}

# may_have NODE BASE64: if it fails, `objection` says why.
may_have() {
  local name others
  objection="it is not a kubelet's request for its own node"
  read_request "$@" 2>/dev/null || return 1
  for name in "${names[@]}"; do
    key_of "$name"
    others=${claimants[$key]:-} others=${others//" $1 "/}
    if [[ ${owner[$key]:-} == "$1" ]]; then
      continue
    elif [[ -n ${owner[$key]:-} ]]; then
      objection="$name belongs to ${owner[$key]}"
    elif is_reserved; then
      objection="$name is reserved for the API, Services or pods"
    elif [[ ${claimants[$key]:-} != *" $1 "* ]]; then
      objection="$name is not among the node's known names and addresses"
    elif [[ -n $others ]]; then
      objection="$name is also reported by${others% }"
    else
      continue
    fi
    return 1
  done
}
