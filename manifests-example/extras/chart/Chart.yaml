apiVersion: v2
name: catalogue
version: 0.1.0
