import { existsSync } from 'node:fs'
import { realpath, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { accepts, freePort, loopback } from '../ports.ts'
import { step } from '../progress.ts'
import { run } from '../run.ts'
import { defineServer } from '../server.ts'
import { tool } from '../tools.ts'

export interface KdcAddress {
  realm: string
  /** The krb5.conf that leads to it, and to nothing else. */
  config: string
  /** The keytab of each principal, by its name without the realm. */
  keytabs: Record<string, string>
}

const realm = 'PENSTOCK.TEST'
const apt = ['krb5-kdc', 'krb5-admin-server', 'krb5-user', 'libkrb5-dev', 'g++', 'make']

export const kerberosTool = (program: string): Promise<string> => tool({ program, folders: () => ['/usr/sbin'], apt })

/** Compiles the `kerberos` package against this Node's own headers, since the checkout is installed with no scripts. */
async function buildClient(): Promise<void> {
  const require = createRequire(import.meta.url)
  const cwd = dirname(require.resolve('kerberos/package.json'))
  if (existsSync(join(cwd, 'build/Release/kerberos.node'))) return
  await kerberosTool('krb5-config')
  const nodeDir = dirname(dirname(await realpath(process.execPath)))
  const args = [require.resolve('node-gyp/bin/node-gyp.js'), 'rebuild', `--nodedir=${nodeDir}`]
  await step('Compiling the Kerberos client', (onLine) => run(process.execPath, args, { cwd, onLine }))
}

export default defineServer({
  async start(site, { principals = [] }: { principals?: readonly string[] } = {}): Promise<KdcAddress> {
    await buildClient()
    const inSite = (name: string): string => join(site.directory, name)
    const [port, config] = [await freePort(), inSite('krb5.conf')]
    const listener = `${loopback}:${port}`
    await writeFile(
      config,
      `[libdefaults]
  default_realm = ${realm}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  qualify_shortname = ""
  udp_preference_limit = 1
[realms]
  ${realm} = {
    kdc = ${listener}
    kdc_listen = ${listener}
    kdc_tcp_listen = ${listener}
    database_name = ${inSite('principals')}
    key_stash_file = ${inSite('stash')}
  }
[logging]
  default = STDERR
`,
    )
    const env = { ...process.env, KRB5_CONFIG: config, KRB5_KDC_PROFILE: config }
    await run(await kerberosTool('kdb5_util'), ['create', '-s', '-P', 'master-secret'], { env })
    const kadmin = await kerberosTool('kadmin.local')
    const keytabs = Object.fromEntries(principals.map((name, index) => [name, inSite(`${index}.keytab`)]))
    for (const [name, keytab] of Object.entries(keytabs)) {
      await run(kadmin, ['addprinc', '-randkey', name], { env })
      await run(kadmin, ['ktadd', '-k', keytab, name], { env })
    }
    await site.launch({
      name: 'kdc',
      program: await kerberosTool('krb5kdc'),
      args: ['-n'],
      env,
      ready: () => accepts(port),
    })
    return { realm, config, keytabs }
  },
})
