apiVersion: v2
name: web
version: 0.0.1
