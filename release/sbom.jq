# Turns the lines of `cargo tree --format '{p}|{l}'` into a CycloneDX document. The first line is the program.
[
  inputs
  | capture("^(?<name>\\S+) v(?<version>[^ |]+).*\\|(?<license>.*)")
  | {type: "library", name, version, purl: "pkg:cargo/\(.name)@\(.version | @uri)"}
    + if .license == "" then {} else {licenses: [{expression: (.license | gsub(" */ *"; " OR "))}]} end
]
| {
  bomFormat: "CycloneDX",
  specVersion: "1.5",
  version: 1,
  metadata: {component: (.[0] | {type: "application", name, version})},
  components: (.[1:] | unique)
}
