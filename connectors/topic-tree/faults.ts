import { BadRecordError, FatalError, isUntrustedCertificate, messageOf, RetriableError } from '../../sdk/index.ts'

/** MQTT 5's reason codes that blame the message itself. */
const MESSAGE_FAULTS = new Map([
  [0x81, 'the packet is malformed'],
  [0x82, 'protocol error'],
  [0x90, 'the topic name is invalid'],
  [0x95, 'the packet is too large'],
  [0x99, 'the payload format is invalid'],
])

export const NOT_AUTHORIZED = 0x87

const NEEDS_MQTT_5 = 'Use a broker that speaks MQTT 5, since MQTT 3.1.1 cannot report a refused message.'

const CONNECT_HINTS = new Map([
  [0x01, NEEDS_MQTT_5],
  [0x84, NEEDS_MQTT_5],
  [0x85, 'Set mqtt.client.id to one that the broker takes.'],
  [0x86, 'Correct mqtt.username and mqtt.password.'],
  [0x87, 'Correct mqtt.username and mqtt.password, or what the broker allows that user.'],
  [0x8a, 'Have the broker lift its ban of this client.'],
])

export function oldBroker(broker: string): Error {
  return new FatalError(`The MQTT broker at ${broker} speaks only MQTT 3.1.1`, { hint: NEEDS_MQTT_5 })
}

export function connectFault(error: unknown, broker: string): Error {
  const message = `Cannot connect to the MQTT broker at ${broker}: ${messageOf(error)}`
  if (isUntrustedCertificate(error)) {
    return new FatalError(message, { hint: "Set mqtt.ssl.ca.location, and use the name in the broker's certificate." })
  }
  const code = (error as { code?: unknown } | null)?.code
  const hint = typeof code === 'number' ? CONNECT_HINTS.get(code) : undefined
  return hint === undefined ? new RetriableError(message) : new FatalError(message, { hint })
}

/** For a PUBACK's or a DISCONNECT's reason. One that does not blame the message, such as a quota, is an outage. */
export function refusalFault(code: number | undefined, what: string): Error {
  if (code === NOT_AUTHORIZED) {
    const hint = "Let the user publish to the tables' topics and below state.topic, and restart the task."
    return new FatalError(`The MQTT broker refused ${what}: not authorized`, { hint })
  }
  const blame = MESSAGE_FAULTS.get(code ?? 0)
  if (blame !== undefined) return new BadRecordError(`The MQTT broker refused ${what}: ${blame}`)
  const reason = code === undefined ? 'no reason' : `reason code 0x${code.toString(16)}`
  return new RetriableError(`The MQTT broker refused ${what}, with ${reason}`)
}
