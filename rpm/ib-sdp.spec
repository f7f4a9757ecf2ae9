# SPDX-License-Identifier: GPL-2.0

%global dkms_source %{_usrsrc}/%{name}-%{version}

Name:           ib-sdp
Version:        0.2.0
Release:        1%{?dist}
Summary:        Sockets Direct Protocol over RDMA
Group:          System/Kernel
License:        GPL-2.0-only AND GPL-2.0-only WITH Linux-syscall-note AND (GPL-2.0-only OR BSD-2-Clause)
# "make rpm" packs it.
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libbpf)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libkmod)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  systemd-rpm-macros
%if 0%{?suse_version}
BuildRequires:  python3-Sphinx
%else
BuildRequires:  python3-sphinx
%endif

%global common_description %{expand:
SDP sockets behave like TCP's and move their bytes over InfiniBand, RoCE or
iWARP, large transfers without a copy.}

%description %{common_description}

%package dkms
Summary:        Sockets Direct Protocol over RDMA - kernel module source
Group:          System/Kernel
BuildArch:      noarch
Requires:       dkms
# For BTF, which "sdpctl adopt" needs.
Requires:       dwarves
Requires:       kmod
Requires:       util-linux
Requires(preun): dkms
Requires(posttrans): dkms
Recommends:     %{name}-tools

%description dkms %{common_description}

This package has the source of the ib_sdp module, which DKMS builds for each
kernel from 6.1 on whose headers are installed.

%package tools
Summary:        Sockets Direct Protocol over RDMA - tools and preload library
Group:          Productivity/Networking/Other
Recommends:     %{name}-dkms

%description tools %{common_description}

This package has libsdp.so, which runs unmodified TCP programs over SDP;
sdpctl, which starts, watches, checks and tunes them; and the header and
examples for programs that use SDP themselves.

%prep
%autosetup

%build
# SUSE has some headers in folders of their own.
export CPPFLAGS="$(pkg-config --cflags libkmod libseccomp)"
export CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}"
%make_build user-tools man

%install
export DESTDIR=%{buildroot} PREFIX=%{_prefix} LIBDIR=%{_libdir}
export MODPROBEDIR=%{_modprobedir}
scripts/install tools
scripts/install loader
scripts/install source
# RPM strips, and finds the needs of, only libraries that are executable.
chmod 755 %{buildroot}%{_libdir}/libsdp.so

%check
# The tests proper boot virtual machines.
build/sdpctl --version | grep -F %{version}

# In an upgrade the old package's preun runs after the new one's post, and the
# two may have the same version. So the old module always goes, and the new one
# is built last. Neither step touches the module that is loaded.
%preun dkms
dkms remove -m %{name} -v %{version} --all || :

%posttrans dkms
dkms add -m %{name} -v %{version} || :
for headers in /lib/modules/*/build; do
    [ -e "$headers/Makefile" ] || continue
    kernel=${headers%%/build}
    dkms install -m %{name} -v %{version} -k "${kernel##*/}" || :
done
dkms status -m %{name} -v %{version} -k "$(uname -r)" | grep -q installed ||
    echo "warning: ib_sdp was not built for the running kernel. It needs" \
        "Linux 6.1 or later, and the headers of that kernel." >&2

%post tools -p /sbin/ldconfig

%preun tools
[ "$1" -ne 0 ] || %{_libexecdir}/%{name}/still-enabled || :

%postun tools -p /sbin/ldconfig

%files dkms
%license COPYING
%doc README.md
%{dkms_source}/
%dir %{_libexecdir}/%{name}
%{_libexecdir}/%{name}/load-module
%{_modprobedir}/zz-ib_sdp.conf
%{_modulesloaddir}/ib_sdp.conf

%files tools
%license COPYING
%doc CHANGELOG.md README.md
%config(noreplace) %{_sysconfdir}/libsdp.conf
%{_bindir}/sdpctl
%{_bindir}/sdpnetstat
%{_libdir}/libsdp.so
%dir %{_libexecdir}/%{name}
%{_libexecdir}/%{name}/still-enabled
%{_includedir}/linux/sdp.h
%{_datadir}/bash-completion/
%{_datadir}/doc/%{name}/
%{_mandir}/man5/libsdp.conf.5*
%{_mandir}/man7/sdp.7*
%{_mandir}/man8/sdpctl.8*
%{_mandir}/man8/sdpnetstat.8*

%changelog
* Sat Jan 02 2027 ib_sdp developers <ib-sdp@example.org> - 0.2.0-1
- First RPM packages. CHANGELOG.md has each version's changes.
