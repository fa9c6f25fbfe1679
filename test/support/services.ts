import type { Test } from 'tap'
import { loadServer, startServer, type Server } from '../../dev/services/server.ts'
import type { KafkaAddress } from '../../dev/services/servers/kafka.ts'
import type { PostgresAddress } from '../../dev/services/servers/postgres.ts'
import { lenderVariable, sharedAddress } from '../../dev/services/shared.ts'

export { freePort } from '../../dev/services/ports.ts'

function shared<Address>(name: string): Address {
  const address = sharedAddress(name)
  if (address) return address as Address
  throw new Error(`${name} is not running. Use "npm test", or start it first with "npm run services -- start ${name}".`)
}

/** The Kafka that all tests share. Never stop it. */
export const sharedKafka = () => shared<KafkaAddress>('kafka')

/** The Postgres that all tests share. Never stop it. */
export const sharedPostgres = () => shared<PostgresAddress>('postgres')

/** Starts dev/services/servers/<name>.ts for this test alone, which may stop, kill and start it again. */
export async function privateServer<Address>(t: Test, name: string, options?: unknown): Promise<Server<Address>> {
  const server = await startServer(name, await loadServer(name), options)
  t.teardown(() => server.close())
  return server as Server<Address>
}

/** The address of a server that other test files may use too. Outside `npm test` it may be one for this test alone. */
export async function anyServer<Address>(t: Test, name: string): Promise<Address> {
  const [kept, lender] = [sharedAddress(name), process.env[lenderVariable]]
  if (kept) return kept as Address
  if (!lender) return (await privateServer<Address>(t, name)).address
  const reply = await fetch(`${lender}/${name}`)
  if (!reply.ok) throw new Error(await reply.text())
  return reply.json()
}
