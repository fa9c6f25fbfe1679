const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown }

/** Parses JSON that is only to be printed again. Numbers keep all their digits, where the browser can do that. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, context?: { source: string }) =>
    typeof value === 'number' && context && rawJSON && String(value) !== context.source
      ? rawJSON(context.source)
      : value,
  )
}

export const indented = (value: unknown): string => JSON.stringify(value, null, 2)
