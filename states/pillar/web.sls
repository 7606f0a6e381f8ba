site:
  port: 8080
