import { step } from './progress.ts'
import { loadServer, serverNames, startServer } from './server.ts'
import { closeKept, defaultServers, keepServer, sharedAddress } from './shared.ts'

/** `npm run services`: leaves servers up, so that test files can be run directly and start at once. */
export default async function services([action = 'status', ...names]: string[]): Promise<number> {
  await Promise.all(names.map(loadServer))
  const named = (fallback: string[]): string[] => (names.length > 0 ? names : fallback)
  if (action === 'start') {
    for (const name of named(defaultServers)) await start(name)
    named(defaultServers).forEach(show)
  } else if (action === 'stop') {
    for (const name of named(serverNames())) if (await closeKept(name)) console.log(`${name}: stopped`)
  } else if (action === 'status') {
    named(serverNames()).forEach(show)
  } else {
    throw new Error(`Usage: npm run services -- start|stop|status [${serverNames().join('|')}]...`)
  }
  return 0
}

async function start(name: string): Promise<void> {
  if (sharedAddress(name)) return
  await closeKept(name)
  const definition = await loadServer(name)
  await definition.install?.()
  keepServer(name, await step(`Starting ${name}`, () => startServer(name, definition)))
}

function show(name: string): void {
  const address = sharedAddress(name)
  console.log(`${name}: ${address ? JSON.stringify(address) : 'not running'}`)
}
