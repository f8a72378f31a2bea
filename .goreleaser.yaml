# goreleaser release --snapshot --clean    builds everything into dist/
version: 2
project_name: cordon

before:
  hooks:
    - packaging/generate

builds:
  - id: cordon
    main: ./cmd/cordon
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - README.md
      - SECURITY.md
      - docs/*
      - deploy/**/*
      - { src: packaging/apparmor, dst: apparmor/cordon }
      - { src: build/man, dst: man }
      - { src: build/completions, dst: completions }
      - { src: "build/cordon-guest-linux-{{ .Arch }}", strip_parent: true }

nfpms:
  - formats: [deb]
    maintainer: The Cordon project
    description: A sandbox for coding agents and the commands they run
    section: devel
    suggests: [podman, qemu-system]
    contents:
      - { src: "build/cordon-guest-linux-{{ .Arch }}", dst: "/usr/lib/cordon/cordon-guest-linux-{{ .Arch }}" }
      - { src: build/man/*, dst: /usr/share/man/man1/ }
      - { src: build/completions/cordon.bash, dst: /usr/share/bash-completion/completions/cordon }
      - { src: build/completions/cordon.zsh, dst: /usr/share/zsh/vendor-completions/_cordon }
      - { src: build/completions/cordon.fish, dst: /usr/share/fish/vendor_completions.d/cordon.fish }
      - { src: packaging/apparmor, dst: /usr/share/cordon/apparmor }
      - { src: deploy/kubernetes/*, dst: /usr/share/cordon/kubernetes/ }
      - { src: README.md, dst: /usr/share/doc/cordon/README.md }
      - { src: SECURITY.md, dst: /usr/share/doc/cordon/SECURITY.md }
      - { src: docs/*, dst: /usr/share/doc/cordon/docs/ }
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove

snapshot:
  version_template: "0.1.0-dev.{{ .ShortCommit }}"

changelog:
  disable: true
