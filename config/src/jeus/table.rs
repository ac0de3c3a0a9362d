//! The decision for every element in the schemas of JEUS 7 and 8 that concerns a web engine.

use super::{Row, Section, honoured, refused, skipped, warning};

/// Its children are the elements that can be the root of a file or a fragment.
pub(crate) const FILE: Row = honoured("").with(&[
    honoured("domain").holds(&[&DOMAIN]),
    honoured("web-engine").holds(&[&ENGINE]),
    honoured("jeus-web-dd").holds(&[&DESCRIPTOR]),
]);
/// Pools of hosts and applications, which JEUS 7 and 8 lack, take the same settings.
pub(crate) const THREAD_POOL: Row = honoured("thread-pool").holds(&[&POOL]);
/// A connector's `<ssl>`, which JEUS lacks, refuses the same settings.
pub(crate) const SSL: Row = honoured("ssl").holds(&[&TLS]);

type Words = (&'static str, &'static str);

const REMOVE: &str = "remove it if you can do without it";
const END_TLS: &str = "remove it if you can do without it, or end TLS in a front server";
pub(crate) const KEYSTORE_FIX: &str = "convert it with \
    `keytool -importkeystore -srckeystore KEYSTORE -destkeystore tls.p12 -deststoretype PKCS12`, \
    `openssl pkcs12 -in tls.p12 -nokeys -out cert.pem` and \
    `openssl pkcs12 -in tls.p12 -nocerts -nodes -out key.pem`, then replace the keystore settings \
    with <certificate-file>cert.pem</certificate-file> and <key-file>key.pem</key-file>";

const KEYSTORE: Words = ("it names a Java keystore, and only PEM files are read", KEYSTORE_FIX);
const TRUSTSTORE: Words = ("Java truststores are not read", END_TLS);
const STANDBY: Words = (
    "no standby is dialled",
    "remove it; a second connector can dial the other gateway, but is always in use",
);
const REDIAL: Words = ("links keep their own timeouts and pauses between dials", REMOVE);
const ROTATION: Words = ("the file is not rotated", "rotate it with logrotate");
const OTHER_LOG: Words = ("the access log goes only to a file", "add a <file-handler>");
const LOG_FILTER: Words = ("no Java filter runs, so every line is written", REMOVE);
const LOGIN: Words = ("no user is logged in or checked here", "check users in the application");

#[rustfmt::skip]
pub(super) const DOMAIN: Section = Section { title: "`domain`", rows: &[
    honoured("servers").with(&[honoured("server").holds(&[&SERVER])]),
    honoured("clusters").with(&[honoured("cluster").with(&[
        honoured("name"),
        honoured("servers").with(&[honoured("server-name")]),
        warning("dynamic-servers", ("servers made from a template are not run", "write each as a <server>, and name it in the cluster's <servers>")),
    ])]),
    skipped("server-templates"),
    honoured("deployed-applications").with(&[honoured("deployed-application").holds(&[&DEPLOYMENT])]),
]};

#[rustfmt::skip]
pub(super) const SERVER: Section = Section { title: "`server`", rows: &[
    honoured("name"),
    honoured("listeners").with(&[skipped("base"), honoured("listener").holds(&[&LISTENER])]),
    honoured("web-engine").holds(&[&ENGINE]),
    warning("use-web-engine", ("the server serves all the same, where JEUS would not", "do not start this server")).unless(&["true", "1"]),
    honoured("log-home"),
    skipped("system-thread-pool"), skipped("ejb-engine"),
    honoured("system-logging").with(&[
        honoured("name"), skipped("level"), skipped("use-parent-handlers"), skipped("filter-class"), skipped("formatter-class"),
        honoured("handler").with(&[honoured("smtp-handler").holds(&[&SMTP]), skipped("file-handler")]),
    ]),
]};

#[rustfmt::skip]
pub(super) const LISTENER: Section = Section { title: "`listener`", rows: &[
    honoured("name"), honoured("listen-address"), honoured("listen-port"), honoured("backlog"), honoured("keep-alive-timeout"), SSL,
    skipped("selectors"), skipped("use-dual-selector"), skipped("reserved-thread-num"), skipped("use-nio"), skipped("select-timeout"),
    warning("read-timeout", ("the web connection's own timeouts apply", "set its <head-timeout> and <postdata-read-timeout>")).unless(&["30000"]),
]};

#[rustfmt::skip]
pub(super) const TLS: Section = Section { title: "`ssl`", rows: &[
    skipped("key-management-algorithm"), skipped("trust-management-algorithm"), skipped("keystore-type"), skipped("truststore-type"),
    refused("keystore-file", KEYSTORE), refused("keystore-pass", KEYSTORE), refused("keystore-keypassword", KEYSTORE), refused("key-alias", KEYSTORE),
    refused("client-auth", ("client certificates are not checked", END_TLS)).unless(&["Unnecessary", "false"]),
    refused("truststore-file", TRUSTSTORE), refused("truststore-pass", TRUSTSTORE),
    refused("crl-file", ("revocation lists are not read", END_TLS)),
    refused("ssl-protocol", ("the versions are always TLS 1.2 and 1.3", END_TLS)),
    refused("cipher-suite", ("the cipher suites cannot be chosen", END_TLS)),
]};

#[rustfmt::skip]
pub(super) const ENGINE: Section = Section { title: "`web-engine`", rows: &[
    honoured("web-connections").with(&[
        honoured("http-listener").holds(&[&CONNECTION, &WEB_LISTENER, &HTTP]),
        honoured("ajp13-listener").holds(&[&CONNECTION, &WEB_LISTENER, &AJP]),
        honoured("tcp-listener").holds(&[&CONNECTION, &WEB_LISTENER, &TCP]),
        honoured("webtob-connector").holds(&[&CONNECTION, &WEBTOB]),
        honoured("tmax-connector").holds(&[&CONNECTION, &TMAX]),
    ]),
    honoured("virtual-host").holds(&[&HOST]),
    honoured("access-log").holds(&[&ACCESS_LOG]),
    honoured("response-header").with(&[honoured("custom-header").with(&[honoured("header-field").with(&[honoured("field-name"), honoured("field-value")])])]),
    honoured("default-error-page"),
    honoured("blocked-url-patterns").with(&[honoured("deny-last-space-character"), honoured("deny-null-character"), honoured("encoded-pattern"), honoured("decoded-pattern")]),
    skipped("encoding").with(&[
        warning("request-url-encoding", ("paths are always read as UTF-8", "set <lenient-urls> on a proxy that must take other bytes")).unless(&["UTF-8", "UTF8"]),
    ]),
    skipped("attach-stacktrace-on-error"), skipped("monitoring"), skipped("async-timeout-min-threads"),
]};

#[rustfmt::skip]
pub(super) const CONNECTION: Section = Section { title: "Every web connection", rows: &[
    honoured("name"), THREAD_POOL, honoured("postdata-read-timeout"), honoured("max-post-size"), honoured("max-parameter-count"),
    honoured("max-header-count"), honoured("max-header-size"), honoured("max-querystring-size"),
    honoured("compression").with(&[honoured("mime-type"), skipped("max-nonchunked-compression-size")]),
    skipped("output-buffer-size"),
    warning("connection-type", ("a connection stays open unless its client closes it", REMOVE)).unless(&["keep-alive", "none"]),
]};

#[rustfmt::skip]
pub(super) const POOL: Section = Section { title: "`thread-pool`", rows: &[
    honoured("min"), honoured("max"), honoured("number"), honoured("max-idle-time"), honoured("max-queue"),
    honoured("thread-state-notify").with(&[
        honoured("max-thread-active-time"), honoured("interrupt-thread"), honoured("active-timeout-notification"),
        honoured("notify-threshold-ratio"), honoured("notify-subject"), honoured("restart-threshold-ratio"), honoured("restart-subject"),
    ]),
    skipped("step"), skipped("max-wait-queue"), skipped("limit"),
    warning("use-auto-tuning", ("the pool is not tuned: min and max are used instead", "set <max> to the most workers that it may have")).unless(&["false", "0"]),
]};

#[rustfmt::skip]
pub(super) const WEB_LISTENER: Section = Section { title: "`http-listener`, `ajp13-listener` and `tcp-listener`", rows: &[
    honoured("server-listener-ref"), honoured("server-access-control"), honoured("allowed-server"),
]};

#[rustfmt::skip]
pub(super) const HTTP: Section = Section { title: "`http-listener`", rows: &[
    skipped("http2").with(&[
        warning("settings-max-concurrent-streams", ("the listener's own limit on streams applies", "set <max-concurrent-streams> in the <http-listener>")).unless(&["32"]),
    ]),
    warning("max-keep-alive-request", ("a connection may carry any number of requests", REMOVE)).unless(&["0", "-1"]),
]};

pub(super) const AJP: Section =
    Section { title: "`ajp13-listener`", rows: &[skipped("read-timeout")] };

pub(super) const TCP: Section =
    Section { title: "`tcp-listener`", rows: &[skipped("dispatcher-config-class")] };

#[rustfmt::skip]
pub(super) const WEBTOB: Section = Section { title: "`webtob-connector`", rows: &[
    honoured("registration-id"), honoured("use-nio"),
    honoured("network-address").with(&[honoured("ip-address"), honoured("port")]),
    skipped("wjp-version"), skipped("request-prefetch"), skipped("reconnect-count-for-backup"), skipped("send-buffer-size"), skipped("receive-buffer-size"),
    warning("hth-count", ("the connector holds one set of links, and not one for each handler process", "set <connection-count> to the total")).unless(&["1"]),
    warning("read-timeout", REDIAL).unless(&["120000", "0"]),
    warning("reconnect-interval", REDIAL).unless(&["5000"]),
    warning("webtob-backup", STANDBY),
    refused("domain-socket-address", ("the gateway is dialled only over TCP", "write <network-address><ip-address>127.0.0.1</ip-address><port>9900</port></network-address> with the gateway's port")),
    refused("secure", ("it asks for TLS with Java keystores", "add <ssl><ca-file>roots.pem</ca-file></ssl> with the truststore's certificates")),
]};

#[rustfmt::skip]
pub(super) const TMAX: Section = Section { title: "`tmax-connector`", rows: &[
    honoured("port"), honoured("tmax-address"),
    skipped("server-group-name"), skipped("server-name"), skipped("dispatcher-config-class"), skipped("reconnect-count-for-backup"),
    skipped("tmax-version"), skipped("server-type"), skipped("xaresource-class"), skipped("selector-count"),
    warning("use-nio", ("a Tmax connector is always blocking", "remove it")).unless(&["false", "0"]),
    warning("read-timeout", REDIAL).unless(&["0"]),
    warning("reconnect-interval", REDIAL).unless(&["5000"]),
    warning("tmax-backup-address", STANDBY), warning("tmax-backup-port", STANDBY),
]};

#[rustfmt::skip]
pub(super) const HOST: Section = Section { title: "`virtual-host`", rows: &[
    honoured("virtual-host-name"), honoured("host-name"), honoured("access-log").holds(&[&ACCESS_LOG]),
    skipped("encoding"), skipped("cookie-policy"), skipped("attach-stacktrace-on-error"), skipped("properties"),
]};

#[rustfmt::skip]
pub(super) const ACCESS_LOG: Section = Section { title: "`access-log`", rows: &[
    honoured("enable"), honoured("format"), honoured("exclude-ext"), honoured("use-parent-handlers"),
    skipped("level"), skipped("formatter-class"),
    warning("filter-class", LOG_FILTER),
    warning("enable-host-name-lookup", ("addresses are logged, and not names", REMOVE)).unless(&["false", "0"]),
    honoured("handler").with(&[
        honoured("file-handler").with(&[
            honoured("file-name"),
            skipped("name"), skipped("level"), skipped("encoding"), skipped("buffer-size"), skipped("enable-rotation"),
            warning("filter-class", LOG_FILTER),
            warning("permission", ("a new file has mode 0640, less the umask", "create the file with that mode, or set the umask")),
            warning("append", ("lines are always added to the file", REMOVE)).unless(&["true", "1"]),
            warning("rotation-count", ROTATION), warning("rotation-dir", ROTATION), warning("valid-hour", ROTATION), warning("valid-size", ROTATION),
            warning("valid-day", ROTATION).unless(&["1"]),
        ]),
        warning("smtp-handler", OTHER_LOG), warning("socket-handler", OTHER_LOG), warning("user-handler", OTHER_LOG),
    ]),
]};

#[rustfmt::skip]
pub(super) const SMTP: Section = Section { title: "`smtp-handler`", rows: &[
    honoured("smtp-host-address"), honoured("from-address"), honoured("to-address"), honoured("cc-address"), honoured("bcc-address"),
    honoured("sender-id"), honoured("sender-password"),
    skipped("name"), skipped("level"), skipped("encoding"), skipped("filter-class"),
    warning("send-for-all-messages", ("only the watchdog's alerts are mailed", REMOVE)).unless(&["false", "0"]),
    refused("property", ("JavaMail properties are not read, and one of them may ask for TLS", "say what is wanted with <security>: `none`, `starttls` or `tls`")),
]};

const TARGET: &[Row] = &[honoured("name"), TARGET_HOST];
const TARGET_HOST: Row = honoured("virtual-host").with(&[honoured("name")]);
const REDEPLOY: Words = ("a changed descriptor is read only at a reload", "reload after a change");

#[rustfmt::skip]
pub(super) const DEPLOYMENT: Section = Section { title: "`deployed-application`", rows: &[
    honoured("id"), honoured("path"), honoured("type"), honoured("context-path"),
    honoured("target-server").with(TARGET), honoured("target-cluster").with(TARGET), honoured("target-all-servers"), honoured("virtual-host"),
    honoured("targets").with(&[honoured("server").with(TARGET), honoured("cluster").with(TARGET), honoured("all-target").with(&[TARGET_HOST])]),
    skipped("classloading"), skipped("use-fast-deploy"), skipped("keep-generated"), skipped("shared"), skipped("security-domain-name"),
    skipped("plan"), skipped("dependent-libraries"), skipped("node-java-context"),
    warning("auto-redeploy-interval", REDEPLOY).unless(&["0", "-1"]),
    honoured("options").with(&[
        honoured("context-path"),
        skipped("classloading"), skipped("fast-deploy"), skipped("keep-generated"), skipped("shared"), skipped("security-domain-name"), skipped("plan"),
        warning("auto-redeploy-interval", REDEPLOY).unless(&["0", "-1"]),
    ]),
]};

#[rustfmt::skip]
pub(super) const DESCRIPTOR: Section = Section { title: "`jeus-web-dd`", rows: &[
    honoured("context-path"),
    honoured("deny-download").with(&[honoured("file"), honoured("extension"), honoured("directory")]),
    skipped("node-java-context"), skipped("attach-stacktrace-on-error"), skipped("keep-alive-error-response-codes"),
    skipped("java-security-permission"), skipped("async-config"), skipped("batch-thread-pool"),
    warning("enable-jsp", ("JSP files are never served, even as plain files", "rename those that are plain files")).unless(&["true", "1"]),
    warning("allow-indexing", ("folders are not listed, so one with no index page gives 404", "add an index.html")).quoting("directory"),
    warning("aliasing", ("aliases are not served, so their paths give 404", "deploy each folder as an application, with the alias in its <context-path>")).quoting("alias-name"),
    warning("role-mapping", LOGIN),
    warning("use-jeus-login-manager", LOGIN).unless(&["false", "0"]),
    warning("web-security", ("redirects are not checked", "check them in the application")),
]};
