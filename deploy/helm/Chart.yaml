apiVersion: v2
name: surepull
description: Keeps ECR pull secrets fresh, warns when an image in use disappears, and holds the sandbox image on each node
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [ecr, image-pull, registry]
