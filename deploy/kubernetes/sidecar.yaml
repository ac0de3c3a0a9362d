# cofferdam in front of an application that listens on 127.0.0.1:8000 in the same pod.
# First: kubectl create secret generic cofferdam --from-literal=token="$(openssl rand -hex 16)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      # The shutdown delay of 5 s and the grace period of 25 s must fit in it.
      terminationGracePeriodSeconds: 40
      initContainers:
        # As a native sidecar, the application starts before cofferdam and stops after it.
        # It has no probe, because the kubelet cannot reach the pod's loopback address.
        - name: application
          image: your-application
          restartPolicy: Always
      containers:
        - name: cofferdam
          image: cofferdam
          imagePullPolicy: IfNotPresent
          args:
            - proxy
            - 127.0.0.1:8000
            # How many requests the application can work on at once.
            - --workers=4
            - --listen=0.0.0.0:8080
            # Replace it with the addresses of your ingress controller or load balancer, and no
            # others: whoever is trusted can pose as any client.
            - --trusted-proxies=192.0.2.1
            - --spool-dir=/spool
            # Time for the pod to leave the service's endpoints.
            - --shutdown-delay=5s
            - --admin=0.0.0.0:9990
          env:
            - name: COFFERDAM_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: { name: cofferdam, key: token }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9990 }
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
          # It fails until the application takes connections, and again if that dies.
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            failureThreshold: 2
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - { name: spool, mountPath: /spool }
      volumes:
        # For uploads and slow downloads, up to 2 GiB.
        - { name: spool, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: { app: shop }
  ports:
    - { name: http, port: 80, targetPort: http }
