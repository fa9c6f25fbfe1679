import { realpath } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { java, quickStart } from '../java.ts'
import { freePort, loopback } from '../ports.ts'
import { run } from '../run.ts'
import { defineServer } from '../server.ts'
import kafka, { type KafkaAddress, kafkaClassPath } from './kafka.ts'

/** `bootstrap` is a plain listener on which everything is allowed. */
export interface SecuredKafkaAddress extends KafkaAddress {
  /** `sasl` ends a login after five seconds. The broker's certificate names 127.0.0.1 only. */
  ports: Record<keyof typeof protocols, number>
  /** Holds ca.pem, trust.{jks,p12}, client.{jks,p12}, client-legacy.p12 and broker.p12. */
  stores: string
  storePassword: string
  /** For the key in client.jks. */
  keyPassword: string
  /** `admin` may do anything, with PLAIN, SCRAM or an unsigned token. `limited` has PLAIN and needs ACLs. */
  passwords: typeof passwords
}

const protocols = { tls: 'SSL', mutual: 'SSL', saslTls: 'SASL_SSL', sasl: 'SASL_PLAINTEXT' }
const passwords = { admin: 'admin-secret', limited: 'limited-secret' }
const storePassword = 'store-secret'
const keyPassword = 'key-secret'

export default defineServer({
  install: kafkaClassPath,
  async start(site): Promise<SecuredKafkaAddress> {
    const stores = site.directory
    await makeStores(stores)
    const ports = { tls: await freePort(), mutual: await freePort(), saslTls: await freePort(), sasl: await freePort() }
    const listeners = (port: number): string =>
      Object.entries({ plaintext: port, ...ports })
        .map(([name, number]) => `${name.toUpperCase()}://${loopback}:${number}`)
        .join()
    const address = await kafka.start(site, {
      formatArgs: [256, 512].map((bits) => `--add-scram=SCRAM-SHA-${bits}=[name=admin,password=${passwords.admin}]`),
      properties: ({ port, controllerPort }) => ({
        listeners: `${listeners(port)},CONTROLLER://${loopback}:${controllerPort}`,
        'listener.security.protocol.map': Object.entries({
          plaintext: 'PLAINTEXT',
          controller: 'PLAINTEXT',
          ...protocols,
        })
          .map(([name, protocol]) => `${name.toUpperCase()}:${protocol}`)
          .join(),
        'ssl.keystore.location': join(stores, 'broker.p12'),
        'ssl.keystore.password': storePassword,
        'ssl.truststore.location': join(stores, 'trust.jks'),
        'listener.name.mutual.ssl.client.auth': 'required',
        'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
        ...loginModules('sasltls'),
        ...loginModules('sasl'),
        'connections.max.reauth.ms': 0,
        'listener.name.sasl.plain.connections.max.reauth.ms': 5000,
        'listener.name.sasl.oauthbearer.connections.max.reauth.ms': 5000,
        'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
        'super.users': 'User:ANONYMOUS;User:admin;User:CN=client',
      }),
    })
    return { ...address, ports, stores, storePassword, keyPassword, passwords }
  },
})

function loginModules(listener: string): Record<string, string> {
  const users = Object.entries(passwords).map(([name, password]) => `user_${name}="${password}"`)
  const modules = {
    plain: `plain.PlainLoginModule required ${users.join(' ')}`,
    'scram-sha-256': 'scram.ScramLoginModule required',
    'scram-sha-512': 'scram.ScramLoginModule required',
    oauthbearer: 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
  }
  return Object.fromEntries(
    Object.entries(modules).map(([mechanism, module]) => [
      `listener.name.${listener}.${mechanism}.sasl.jaas.config`,
      `org.apache.kafka.common.security.${module};`,
    ]),
  )
}

/** Java's keytool writes them, as it does users' stores. */
async function makeStores(cwd: string): Promise<void> {
  const program = join(dirname(await realpath(await java())), 'keytool')
  const keytool = (args: string): Promise<string> =>
    run(program, [...quickStart.map((flag) => `-J${flag}`), ...args.split(' '), '-storepass', storePassword], { cwd })
  const generate = '-genkeypair -keystore all.p12 -startdate -1d -validity 365'
  await keytool(`${generate} -alias ca -keyalg RSA -dname CN=ca -ext bc:c`)
  await keytool(`${generate} -alias broker -keyalg RSA -dname CN=broker -signer ca -ext san=ip:${loopback}`)
  await keytool(`${generate} -alias client -keyalg EC -dname CN=client -signer ca`)
  await keytool('-exportcert -keystore all.p12 -alias ca -rfc -file ca.pem')
  const copy = `-importkeystore -srckeystore all.p12 -srcstorepass ${storePassword}`
  const trust = '-importcert -noprompt -alias ca -file ca.pem'
  await Promise.all(
    [
      `${copy} -srcalias broker -destkeystore broker.p12`,
      `${copy} -srcalias client -destkeystore client.p12`,
      `${copy} -srcalias client -destkeystore client-legacy.p12 -J-Dkeystore.pkcs12.legacy`,
      `${copy} -srcalias client -destkeystore client.jks -deststoretype JKS -destkeypass ${keyPassword}`,
      `${trust} -keystore trust.p12`,
      `${trust} -keystore trust.jks -storetype JKS`,
    ].map(keytool),
  )
}
