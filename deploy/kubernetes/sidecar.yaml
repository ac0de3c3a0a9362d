# cofferdam in front of an application that listens on port 8081 of the same pod.
# First: kubectl create secret generic cofferdam --from-literal=token="$(openssl rand -hex 16)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: cofferdam
data:
  domain.xml: |
    <domain>
      <servers><server>
        <name>server1</name>
        <listeners><listener><name>web</name><listen-port>8080</listen-port></listener></listeners>
        <web-engine><web-connections><http-listener>
          <name>http1</name>
          <server-listener-ref>web</server-listener-ref>
          <thread-pool><min>8</min><max>48</max><max-queue>200</max-queue></thread-pool>
        </http-listener></web-connections></web-engine>
      </server></servers>
      <deployed-applications>
        <deployed-application><id>shop</id><path>shop</path></deployed-application>
      </deployed-applications>
    </domain>
  jeus-web-dd.xml: |
    <jeus-web-dd>
      <context-path>/</context-path>
      <thread-pool><service-group>
        <name>reports</name><uri>/reports</uri><min>2</min><max>16</max><max-queue>32</max-queue>
      </service-group></thread-pool>
      <handler>
        <uri>/</uri><proxy>http://127.0.0.1:8081</proxy><hold-streams>except-events</hold-streams>
      </handler>
    </jeus-web-dd>
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      # The delay and the grace period below must fit in it.
      terminationGracePeriodSeconds: 40
      initContainers:
        # As a native sidecar, the application starts before cofferdam and stops after it.
        - name: application
          image: your-application
          restartPolicy: Always
          startupProbe:
            tcpSocket: { port: 8081 }
            failureThreshold: 30
      containers:
        - name: cofferdam
          image: cofferdam
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - /etc/cofferdam/domain.xml
            # Time for the pod to leave the service's endpoints.
            - --shutdown-delay=5s
            - --admin=0.0.0.0:9990
            - --admin-allow-plain-text
          env:
            - name: COFFERDAM_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: { name: cofferdam, key: token }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9990 }
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
          volumeMounts:
            - { name: configuration, mountPath: /etc/cofferdam, readOnly: true }
      volumes:
        - name: configuration
          configMap:
            name: cofferdam
            items:
              - { key: domain.xml, path: domain.xml }
              - { key: jeus-web-dd.xml, path: shop/WEB-INF/jeus-web-dd.xml }
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: { app: shop }
  ports:
    - { name: http, port: 80, targetPort: http }
