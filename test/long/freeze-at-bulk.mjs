// Loaded into a worker, this stops it at the worst moment: its first bulk request has a connection, and is about to leave.
import { subscribe } from 'node:diagnostics_channel'
import { writeSync } from 'node:fs'
import process from 'node:process'

let hasFrozen = false

subscribe('undici:client:sendHeaders', ({ request }) => {
  if (hasFrozen || !request.path.startsWith('/_bulk')) return
  hasFrozen = true
  writeSync(process.stderr.fd, 'Freezing\n')
  process.kill(process.pid, 'SIGSTOP')
})
