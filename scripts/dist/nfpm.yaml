# The deb and the rpm. pack.sh runs nfpm in a folder that stage.sh has laid out.
name: hmz
version: ${VERSION}
arch: ${ARCH}
section: devel
maintainer: The hmz project
description: |-
  Run flows over coding-agent CLIs
  hmz starts the agents, holds them to a budget and a fence, and keeps a record
  from which a run can be resumed. The CLIs themselves are not included.
recommends: [git, ca-certificates]
rpm:
  buildhost: localhost
overrides:
  deb:
    scripts: {postinstall: postinst, preremove: prerm}

contents:
  - {src: bin/*, dst: /usr/bin/}
  - {src: share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: share/doc/hmz, dst: /usr/share/doc/hmz, type: tree}
  - {src: share/bash-completion/completions/hmz, dst: /usr/share/bash-completion/completions/hmz}
  - {src: share/fish/vendor_completions.d/hmz.fish, dst: /usr/share/fish/vendor_completions.d/hmz.fish}
  - {src: share/zsh/site-functions/_hmz, dst: /usr/share/zsh/vendor-completions/_hmz, packager: deb}
  - {src: share/zsh/site-functions/_hmz, dst: /usr/share/zsh/site-functions/_hmz, packager: rpm}
  # The deb's postinst switches this on. No distribution with rpms is known to need it.
  - {src: share/hmz/apparmor/hmz, dst: /usr/share/hmz/apparmor/hmz}
  - {dst: /usr/share/hmz/apparmor, type: dir}
  # `hmz update` reads this, and leaves the files to the package manager.
  - {dst: /usr/share/hmz, type: dir}
  - {src: installed-by.deb, dst: /usr/share/hmz/installed-by, packager: deb}
  - {src: installed-by.rpm, dst: /usr/share/hmz/installed-by, packager: rpm}
