# Not yet run on a cluster. Both use your own image, with dist/gpu-doctor.pex from `make portable` copied into it.
apiVersion: batch/v1
kind: Job
metadata: {name: gpu-doctor}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 1200
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: gpu-doctor
          image: YOUR_IMAGE
          command: [python3, /gpu-doctor.pex, --expect-gpus, "8", --out, /reports]
          env: [{name: GPU_DOCTOR_HOST, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          resources: {limits: {nvidia.com/gpu: 8}}
          volumeMounts: [{name: shm, mountPath: /dev/shm}, {name: reports, mountPath: /reports}]
      volumes:
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: reports, persistentVolumeClaim: {claimName: YOUR_CLAIM}}
---
# The training container starts only if the check of the same image and GPUs exits 0.
apiVersion: v1
kind: Pod
metadata: {name: train}
spec:
  restartPolicy: Never
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  initContainers:
    - name: gpu-doctor
      image: YOUR_IMAGE
      command: [python3, /gpu-doctor.pex, --expect-gpus, "8", --out, /tmp/gpu-doctor]
      env: [{name: GPU_DOCTOR_HOST, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
      resources: {limits: {nvidia.com/gpu: 8}}
      volumeMounts: [{name: shm, mountPath: /dev/shm}]
  containers:
    - name: train
      image: YOUR_IMAGE
      command: [torchrun, --nproc-per-node, "8", train.py]
      resources: {limits: {nvidia.com/gpu: 8}}
      volumeMounts: [{name: shm, mountPath: /dev/shm}]
  volumes: [{name: shm, emptyDir: {medium: Memory}}]
