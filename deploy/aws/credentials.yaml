apiVersion: v1
kind: Secret
metadata:
  name: keelson-aws-credentials
  namespace: keelson-system
data:
  credentials: ${AWS_B64ENCODED_CREDENTIALS}
