name: pixclust
display_name: pixclust
categories: [Segmentation, Measurement]
contributions:
  commands:
    - id: pixclust.widget
      title: Cluster pixels
      python_name: pixclust.napari_plugin.widget:ClusterWidget
  widgets:
    - command: pixclust.widget
      display_name: Cluster pixels
  menus:
    napari/layers/segment:
      - command: pixclust.widget
