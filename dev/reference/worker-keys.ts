// Worker keys that have no declaration in the product: their names hold a part of the user's choosing, or they are
// Kafka's client properties, which are handed on as text. These declarations serve the reference alone.
import { TIMEOUT_DEFAULTS } from '../../runtime/kafka/settings.ts'
import { boolean, int, list, oneOf, prefixed, secret, string, type Settings } from '../../sdk/index.ts'

const text = (doc: string): Settings[string] => string({ doc, default: null })
const hidden = (doc: string): Settings[string] => secret({ doc, default: null })
const timeout = (key: keyof typeof TIMEOUT_DEFAULTS, doc: string): Settings => ({
  [key]: int({ doc, default: TIMEOUT_DEFAULTS[key] }),
})

export const accessKeys: Settings = {
  'rest.auth.admin.user.NAME': hidden('The password of a user who may do everything.'),
  'rest.auth.admin.token.LABEL': hidden('A bearer token that may do everything.'),
  'rest.auth.readonly.user.NAME': hidden('The password of a user who may only `GET`, and sees no secrets.'),
  'rest.auth.readonly.token.LABEL': hidden('A bearer token with the same rights.'),
  'listeners.https.ssl.': prefixed({ doc: "The `ssl.*` keys below, for HTTPS. With none, the worker's own apply." }),
  'listeners.https.ssl.client.auth': oneOf(['none', 'requested', 'required'], {
    doc: 'Whether callers show a certificate that the truststore trusts.',
    default: 'none',
  }),
  'rest.host.name': text('The host to listen on, if `listeners` is not set.'),
  'rest.port': int({ doc: 'The port to listen on, if `listeners` is not set.', default: 8083 }),
}

export const providerKeys: Settings = {
  'config.providers': list({ doc: 'The names that `${name:[path:]key}` placeholders may use.', default: [] }),
  'config.providers.NAME.class': oneOf(['FileConfigProvider', 'DirectoryConfigProvider', 'EnvVarConfigProvider'], {
    doc: "Where the provider looks. Java's full class names work too.",
  }),
  'config.providers.NAME.param.allowed.paths': list({
    doc: 'The folders that a file or directory provider may read. Empty allows all.',
    default: [],
  }),
  'config.providers.NAME.param.allowlist.pattern': string({
    doc: 'The variables that an environment provider may read, as a regular expression.',
    default: '.*',
  }),
}

export const inheritedKeys: Settings = {
  ...Object.fromEntries(
    ['key', 'value', 'header'].map((part) => [
      `${part}.converter`,
      text(`The ${part} converter of connectors that name none. Its settings go under \`${part}.converter.\`.`),
    ]),
  ),
  'consumer.': prefixed({ doc: "Client keys for reading records, and defaults for a connector's consumer keys." }),
  'producer.': prefixed({ doc: 'Client keys for writing dead letters.' }),
  'admin.': prefixed({ doc: 'Client keys for creating dead-letter topics and changing offsets.' }),
  'connector.client.config.override.policy': oneOf(['All', 'None', 'Principal', 'Allowlist'], {
    doc: 'Which client keys a connector may override.',
    default: 'All',
  }),
  'connector.client.config.override.allowlist': list({ doc: 'Those keys, under `Allowlist`.', default: [] }),
}

const storeType = oneOf(['JKS', 'PKCS12', 'PEM'], {
  doc: "The store's bytes decide, whichever is named.",
  default: null,
})

export const kafkaClientKeys: Settings = {
  'client.id': text('The name that brokers see. By default `penstock`, and for a task the name that Connect gives.'),
  'security.protocol': oneOf(['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'], {
    doc: 'Whether to use TLS, and whether to log in.',
    default: 'PLAINTEXT',
  }),
  'ssl.truststore.location': text("A file with the authorities to trust. By default Node's built-in list."),
  'ssl.truststore.password': hidden('Opens that file.'),
  'ssl.truststore.type': storeType,
  'ssl.truststore.certificates': text('The authorities as PEM text, in place of a file.'),
  'ssl.keystore.location': text("A file with the client's key and certificates, for mutual TLS."),
  'ssl.keystore.password': hidden('Opens that file.'),
  'ssl.keystore.type': storeType,
  'ssl.keystore.key': hidden('The key as PEM text, in place of a file.'),
  'ssl.keystore.certificate.chain': text('Its certificates as PEM text.'),
  'ssl.key.password': hidden("Opens an encrypted PEM key, or a JKS key whose password is not the store's."),
  'ssl.endpoint.identification.algorithm': string({
    doc: "Empty turns off the check of the broker's name against its certificate.",
    default: 'https',
  }),
  'ssl.enabled.protocols': list({ doc: 'The versions of TLS to offer.', default: ['TLSv1.2', 'TLSv1.3'] }),
  'sasl.mechanism': oneOf(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER', 'AWS_MSK_IAM'], {
    doc: 'How to log in. It must be set if the protocol has SASL.',
    default: null,
  }),
  'sasl.jaas.config': hidden("The mechanism's options, such as `username` and `password`, in JAAS form."),
  'sasl.login.callback.handler.class': text("Amazon's handler makes `OAUTHBEARER` log in with IAM."),
  'sasl.oauthbearer.token.endpoint.url': text('Where to get OAuth tokens.'),
  'sasl.oauthbearer.client.credentials.client.id': text('In place of the JAAS option `clientId`.'),
  'sasl.oauthbearer.client.credentials.client.secret': hidden('In place of the JAAS option `clientSecret`.'),
  'sasl.oauthbearer.scope': text('In place of the JAAS option `scope`.'),
  'sasl.oauthbearer.header.urlencode': boolean({ doc: 'Whether to URL-encode the id and secret.', default: false }),
  ...timeout('socket.connection.setup.timeout.ms', 'How long a broker may be silent while a connection opens.'),
  ...timeout('request.timeout.ms', 'How long a broker may be silent while it owes an answer.'),
  ...timeout('default.api.timeout.ms', 'How long one call keeps trying before it reports an outage.'),
  ...timeout('metadata.max.age.ms', 'How often to look for new topics, partitions and leaders.'),
  'client.rack': text(
    'Where the client runs. Brokers with a `replica.selector.class` then serve it from a replica there.',
  ),
}
