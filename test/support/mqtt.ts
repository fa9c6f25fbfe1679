import type { Test } from 'tap'
import { subscribe } from '../../dev/services/mqtt.ts'

export { retained } from '../../dev/services/mqtt.ts'

/** Every message from now until the test ends. */
export async function listen(t: Test, url: string, filter: string) {
  const { messages, close } = await subscribe(url, filter)
  t.teardown(close)
  return messages
}
