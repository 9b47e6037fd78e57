replicas: 1
auth:
  password: example-database-password
