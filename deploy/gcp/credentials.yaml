apiVersion: v1
kind: Secret
metadata:
  name: keelson-gcp-credentials
  namespace: keelson-system
data:
  credentials: ${GCP_B64ENCODED_CREDENTIALS}
