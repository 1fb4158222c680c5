apiVersion: v2
name: dbtbox
description: An MCP server that lets agents read a dbt project, with each job in a pod of its own.
version: 0.1.0
