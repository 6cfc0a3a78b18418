"""What users do with vectors: duplicates, clusters, classes, scores and pictures."""
