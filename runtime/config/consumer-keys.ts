import { defineConfig, int, oneOf, string, type Setting } from '../../sdk/index.ts'

/** Java's `Duration.parse`: days, hours, minutes and seconds, of which at least one is given. */
const BY_DURATION = /^by_duration:p(?=.)(?:(\d+)d)?(?:t(?=.)(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:\.\d*)?)s)?)?$/

/** How far back a `by_duration:` value of `auto.offset.reset` starts. */
export function durationMs(reset: string): number {
  const [, days = 0, hours = 0, minutes = 0, seconds = 0] = BY_DURATION.exec(reset) ?? []
  return (((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000
}

const offsetReset: Setting<string | null> = {
  ...string({
    doc:
      'Where to start in a partition that has no offset: `earliest`, `latest`, `none`, or some time back, as in ' +
      '`by_duration:PT1H`. If it is not set, a task starts at the earliest record, and fails when Kafka no longer has ' +
      'its offset, or the beginning of a table that it is to copy. If it is set, the task goes on from there in those ' +
      'cases too, and says in its status when its offset was gone.',
    default: null,
  }),
  read(text) {
    const reset = text.toLowerCase()
    if (['earliest', 'latest', 'none'].includes(reset) || BY_DURATION.test(reset)) return reset
    throw new Error('String must be one of: earliest, latest, none, or a duration such as by_duration:PT1H')
  },
}

/** The consumer properties that tasks obey, besides those for connecting. Java's tuning keys are ignored. */
export const consumerConfig = defineConfig({
  'group.id': string({ doc: 'The consumer group. By default `connect-<name>`.', default: null }),
  'auto.offset.reset': offsetReset,
  'isolation.level': oneOf(['read_committed', 'read_uncommitted'], {
    doc: 'Whether records of open and aborted Kafka transactions are left out.',
    default: 'read_committed',
  }),
  'session.timeout.ms': int({ doc: 'How long the group waits for a silent task.', default: 6000, min: 1 }),
  'heartbeat.interval.ms': int({
    doc: 'How often a task tells its group that it is there. One that stays alone in its group slows to 2 s.',
    default: 500,
    min: 1,
  }),
  'max.poll.interval.ms': int({
    doc: 'How long a sink may leave a call unanswered, with no sign of life, before it is given up.',
    default: 300_000,
    min: 1,
  }),
})
