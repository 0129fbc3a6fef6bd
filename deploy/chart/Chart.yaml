apiVersion: v2
name: arbiterd
description: Decides whether a vote among parallel attempts at a task may be acted on
type: application
version: 0.3.0
appVersion: dev
