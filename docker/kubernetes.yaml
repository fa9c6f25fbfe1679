# Set the image and the brokers, and create the secret first:
#   kubectl create secret generic penstock --from-literal=admin-password=...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: penstock
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: penstock }
  template:
    metadata:
      labels: { app: penstock }
    spec:
      # A service named connect-something would otherwise add CONNECT_* variables.
      enableServiceLinks: false
      # The Kubernetes config providers need this to be true.
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: penstock }
      containers:
        - name: worker
          image: penstock:0.2.0
          ports:
            - { name: rest, containerPort: 8083 }
          env:
            - { name: CONNECT_BOOTSTRAP_SERVERS, value: 'kafka:9092' }
            - { name: CONNECT_GROUP_ID, value: penstock }
            - { name: CONNECT_KEY_CONVERTER, value: org.apache.kafka.connect.json.JsonConverter }
            - { name: CONNECT_VALUE_CONVERTER, value: org.apache.kafka.connect.json.JsonConverter }
            - { name: CONNECT_PIPELINE_THREADS, value: '2' }
            # Below the volume's sizeLimit, so that a task waits where Kubernetes would evict the pod.
            - { name: CONNECT_SPILL_MAX_BYTES, value: '19327352832' }
            - name: CONNECT_REST_ADVERTISED_HOST_NAME
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - name: CONNECT_REST_AUTH_ADMIN_USER_ADMIN
              valueFrom:
                secretKeyRef: { name: penstock, key: admin-password }
          resources:
            requests: { cpu: '2', memory: 1Gi, ephemeral-storage: 20Gi }
            limits: { memory: 2Gi }
          startupProbe:
            tcpSocket: { port: rest }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /health, port: rest }
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /health, which fails while Kafka is away. A restart would not help then.
          livenessProbe:
            tcpSocket: { port: rest }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: spill, mountPath: /var/lib/penstock/spill }
      volumes:
        - name: spill
          emptyDir: { sizeLimit: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: penstock
spec:
  selector: { app: penstock }
  ports:
    - { name: rest, port: 8083, targetPort: rest }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: penstock
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: penstock }
