# A cluster for the Dask operator, with mutual TLS; see docs/deployment.md.
# Replace `compstat-dist` in both `image` lines with your build of cluster/Dockerfile.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: compstat-results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: compstat
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45 # drivers have 30 s to commit
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: scheduler
          image: compstat-dist
          args:
            - dask
            - scheduler
            - --protocol=tls
            - --tls-ca-file=/certs/ca.pem
            - --tls-cert=/certs/scheduler.pem
            - --tls-key=/certs/scheduler.key
            - --preload=compstat_dist.engine.preload
            - --no-dashboard
          env:
            - {name: DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL, value: 2 minutes}
            - {name: DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES, value: "0"}
            # The operator must reach port 8787, which asks for no certificate: serve only /health.
            - {name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES, value: '["distributed.http.health"]'}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
            timeoutSeconds: 10
          resources: # the drivers of submitted jobs run here too
            requests: {cpu: "2", memory: 4Gi}
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - name: certs
          secret:
            secretName: compstat-certs
            items:
              - {key: ca.pem, path: ca.pem}
              - {key: scheduler.pem, path: scheduler.pem}
              - {key: scheduler.key, path: scheduler.key}
        - name: results
          persistentVolumeClaim: {claimName: compstat-results}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: compstat
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      shareProcessNamespace: true # the pod's first process then reaps what simulators leave
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: worker
          image: compstat-dist
          args:
            - dask
            - worker
            - tls://compstat-scheduler:8786
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=1
            - --tls-ca-file=/certs/ca.pem
            - --tls-cert=/certs/worker.pem
            - --tls-key=/certs/worker.key
            - --preload=compstat_dist.engine.preload
            - --preload-nanny=compstat_dist.engine.preload
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            - {name: DASK_DISTRIBUTED__WORKER__DAEMON, value: "False"}
            - {name: DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE, value: "False"}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - name: certs
          secret:
            secretName: compstat-certs
            items:
              - {key: ca.pem, path: ca.pem}
              - {key: worker.pem, path: worker.pem}
              - {key: worker.key, path: worker.key}
