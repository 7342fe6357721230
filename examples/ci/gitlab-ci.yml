# Set GPU_DOCTOR_URL to this project's git URL.
.gpu-doctor:
  image: python:3.12
  before_script:
    - pip install "git+$GPU_DOCTOR_URL"
  artifacts:
    when: always
    paths: [gpu-doctor.html]
    reports: {junit: gpu-doctor.xml}

gpu-audit:
  extends: .gpu-doctor
  script:
    - gpu-doctor audit . --target mi300x --junit gpu-doctor.xml --html gpu-doctor.html

# An earlier job leaves app.tar, from `docker save` or any OCI builder, as an artifact.
gpu-image:
  extends: .gpu-doctor
  cache: {key: gpu-doctor-layers, paths: [.gpu-doctor-layers], when: always}
  script:
    - gpu-doctor image app.tar --target mi300x --cache .gpu-doctor-layers --junit gpu-doctor.xml --html gpu-doctor.html
