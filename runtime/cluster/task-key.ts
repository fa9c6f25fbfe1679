export interface TaskId {
  readonly connector: string
  readonly task: number
}

/** `<connector>-<number>`, as in Connect's record keys. The last dash divides them. */
export function taskKey(connector: string, task: number): string {
  return `${connector}-${task}`
}

export function parseTaskKey(key: string): TaskId {
  const dash = key.lastIndexOf('-')
  return { connector: key.slice(0, dash), task: Number(key.slice(dash + 1)) }
}
