encryptionsalt: v1:Xq645Akrmo4=:v1:nKG4le54roXUsgBI:EC+7NH44q+GKN6WPMkdqN/lAi4Chmg==
config:
  slipway:cluster:
    version: "1.34.3"
  slipway:lab: {}
  slipway:nodes:
    cp-1:
      role: control-plane
    worker-1:
      role: worker
    worker-2:
      role: worker
