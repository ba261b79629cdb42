replicas: 2

# Your app's image and arguments. Until you give some, sideflake's own client stands in and logs order numbers.
image: ""
args: [next, order, --every, 1s]
# The generators that the app uses. Its start waits for these and no others.
generators: [order, ticket]

sideflake:
  image:
    repository: sideflake
  poolName: shop
  apply:
    # The day of the first install, such as 2027-01-31. After it, a pool that is missing counts as lost.
    create: ""
  pool:
    machine_ids: 0-63
    generators:
      order: {kind: dated, prefix: ORDER, timezone: Europe/Warsaw}
      ticket: {kind: counter, start: 10000000}
  # The app keeps its own service account.
  clients:
    - {serviceAccount: "{{ .Release.Name }}", generators: [order, ticket]}
