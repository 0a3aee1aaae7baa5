# micromamba create -y -p DIR -f environment.yml
channels: [conda-forge]
dependencies:
  - python=3.12
  - matplotlib-base
  - onnx
  - onnxscript
  - pip
  - pytorch-cpu=2.10
  - transformers=5.17
  - pip: [onnxruntime, onnxruntime-genai, openvino]
