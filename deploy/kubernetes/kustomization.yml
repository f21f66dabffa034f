# Set the image, the settings below, and a secret named nextact: see docs/guide/run.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yml, trainer.yml]
images:
  - { name: nextact, newName: nextact, newTag: 0.1.0 }
configMapGenerator:
  - name: nextact
    literals:
      - NEXTACT_BROKERS=kafka:9092
      - NEXTACT_STORE=s3://my-bucket/recommendations
      - AWS_REGION=us-east-1
      - NEXTACT_TARGET=buy
