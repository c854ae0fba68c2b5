"""The certificates, configuration files and command lines of a cluster made of plain processes.

Relative paths start at the cluster's state folder. /run, /var/lib and /var/log are private to the cluster, so the
programs keep their default paths.
"""

import base64
import json
from pathlib import Path

import trustme

from hack.tools import tool

NODE_NAME = "node"
NODE_ADDRESS = "10.99.0.1"
POD_NETWORK = "10.244.0.0/16"
MAX_PODS = 250

Commands = dict[str, list[str]]


def write_credentials(state: Path) -> None:
    authority, aggregation_authority = trustme.CA(), trustme.CA()
    admin = authority.issue_cert("admin", common_name="admin", organization_name="system:masters")
    leaves = {
        "admin": admin,
        "server": authority.issue_cert("127.0.0.1", NODE_ADDRESS, "10.96.0.1", "kubernetes.default.svc"),
        "aggregator": aggregation_authority.issue_cert("aggregator", common_name="aggregator"),
    }
    for name, leaf in leaves.items():
        leaf.private_key_and_cert_chain_pem.write_to_path(state / f"{name}.pem")
    authority.cert_pem.write_to_path(state / "ca.crt")
    aggregation_authority.cert_pem.write_to_path(state / "aggregation-ca.crt")
    trustme.CA().private_key_pem.write_to_path(state / "tokens.key")

    def inline(pem: trustme.Blob) -> str:
        return base64.b64encode(pem.bytes()).decode()

    server = {"server": f"https://{NODE_ADDRESS}:6443", "certificate-authority-data": inline(authority.cert_pem)}
    user = {
        "client-certificate-data": inline(admin.cert_chain_pems[0]),
        "client-key-data": inline(admin.private_key_pem),
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "workerpool", "cluster": server}],
        "users": [{"name": "admin", "user": user}],
        "contexts": [{"name": "workerpool", "context": {"cluster": "workerpool", "user": "admin"}}],
        "current-context": "workerpool",
    }
    (state / "kubeconfig").touch(mode=0o600)
    (state / "kubeconfig").write_text(json.dumps(kubeconfig, indent=2))


def storage_and_api() -> Commands:
    return {
        "etcd": _command("etcd", "--data-dir=/var/lib/etcd --unsafe-no-fsync --logger=zap --log-level=warn"),
        "kube-apiserver": _command(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:2379 --advertise-address={NODE_ADDRESS}",
            "--service-cluster-ip-range=10.96.0.0/16 --authorization-mode=RBAC --client-ca-file=ca.crt",
            "--tls-cert-file=server.pem --tls-private-key-file=server.pem",
            "--service-account-key-file=tokens.key --service-account-signing-key-file=tokens.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--kubelet-client-certificate=admin.pem --kubelet-client-key=admin.pem",
            "--kubelet-preferred-address-types=InternalIP",
            "--enable-aggregator-routing --proxy-client-cert-file=aggregator.pem",
            "--proxy-client-key-file=aggregator.pem --requestheader-client-ca-file=aggregation-ca.crt",
            "--requestheader-allowed-names=aggregator --requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group --requestheader-extra-headers-prefix=X-Remote-Extra-",
        ),
    }


def controllers() -> Commands:
    return {
        "kube-controller-manager": _command(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=200 --kube-api-burst=400",
            "--service-account-private-key-file=tokens.key --root-ca-file=ca.crt",
            "--flex-volume-plugin-dir=/var/lib/volume-plugins",
            # On a starved machine the only node may miss heartbeats, and its pods must not be marked unready for it.
            "--node-monitor-grace-period=10m",
        )
    }


def node() -> Commands:
    return {
        "containerd": ["containerd", "--config=containerd.toml"],
        "kube-scheduler": _command("kube-scheduler", "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0"),
        "kubelet": _command(
            "kubelet",
            f"--config=kubelet.json --kubeconfig=kubeconfig --hostname-override={NODE_NAME} --node-ip={NODE_ADDRESS}",
            "--housekeeping-interval=60s",  # container statistics are most of an idle kubelet's work
        ),
        "kube-proxy": _command(
            "kube-proxy",
            f"--kubeconfig=kubeconfig --hostname-override={NODE_NAME} --cluster-cidr={POD_NETWORK}",
            # Zero leaves the machine's own settings as they are.
            "--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0",
            "--oom-score-adj=0 --proxy-mode=iptables",
        ),
        "coredns": _command("coredns", "-conf=Corefile"),
    }


def write_node_files(state: Path, *, pause_image: str, cgroup: str) -> None:
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(state / "ca.crt")}},
        "cgroupRoot": f"/{cgroup}",
        "clusterDNS": [NODE_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "maxPods": MAX_PODS,
        "kubeAPIQPS": 200,
        "kubeAPIBurst": 400,
        "volumePluginDir": "/var/lib/volume-plugins",
        "failCgroupV1": False,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        # A full disk must not evict pods, nor delete images that cannot be pulled again.
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
    }
    addresses = {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "hairpinMode": True, "ipam": addresses}
    (state / "kubelet.json").write_text(json.dumps(kubelet))
    (state / "cni").mkdir()
    (state / "cni/pods.conflist").write_text(json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))
    (state / "containerd.toml").write_text(f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # it would create /opt/containerd

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause_image}"
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = {json.dumps(str(state / "cni"), ensure_ascii=False)} }}
# Sandboxed machines lack CAP_SYS_RESOURCE, AppArmor and the hugetlb controller.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
""")
    (state / "Corefile").write_text(f"""\
cluster.local {{
    bind {NODE_ADDRESS}
    kubernetes {{
        kubeconfig kubeconfig workerpool
    }}
}}
. {{
    bind {NODE_ADDRESS}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
""")


def _command(program: str, *flags: str) -> list[str]:
    return [str(tool(program)), *" ".join(flags).split()]
