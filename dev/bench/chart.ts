import { figure, ratio, type Standings } from './standings.ts'

const series = [
  { contender: 'penstock', label: 'Penstock', colour: '#0b6bcb' },
  { contender: 'peer', label: "Java Connect with Debezium's JDBC sink", colour: '#d9822b' },
  { contender: 'floor', label: 'Floor: the target alone', colour: '#b8c0c8' },
] as const

const width = 800
const labelWidth = 150
const longestBar = 480
const barHeight = 16
const groupHeight = series.length * barHeight + 16
const legendHeight = 56

/** A bar chart of the best rates, as SVG. */
export function chart(rows: readonly Standings[]): string {
  const fastest = Math.max(
    ...rows.flatMap((row) => series.map(({ contender }) => row[contender]?.changesPerSecond ?? 0)),
  )
  const height = legendHeight + rows.length * groupHeight
  let legendX = labelWidth
  const legend = series.map(({ label, colour }) => {
    const x = legendX
    legendX += 40 + 6.5 * label.length
    return `<rect x="${x}" y="30" width="12" height="12" fill="${colour}"/><text x="${x + 18}" y="40">${label}</text>`
  })
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12">`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    `<text x="${labelWidth}" y="18" font-size="14" font-weight="bold">Changes a second</text>`,
    ...legend,
    ...rows.flatMap((row, index) => group(row, legendHeight + index * groupHeight, longestBar / fastest)),
    '</svg>\n',
  ].join('\n')
}

function group(row: Standings, top: number, pixelsPerChange: number): string[] {
  const bars = series.flatMap(({ contender, colour }, index) => {
    const rate = row[contender]?.changesPerSecond
    if (rate === undefined) return []
    const [y, length] = [top + index * barHeight, Math.round(rate * pixelsPerChange)]
    const lead = contender === 'penstock' && row.peer ? ` (${figure(ratio(row.penstock, row.peer), 2)} times)` : ''
    return [
      `<rect x="${labelWidth}" y="${y}" width="${length}" height="${barHeight - 2}" fill="${colour}"/>`,
      `<text x="${labelWidth + length + 6}" y="${y + 11}">${figure(rate)}${lead}</text>`,
    ]
  })
  return [`<text x="${labelWidth - 10}" y="${top + barHeight + 11}" text-anchor="end">${row.name}</text>`, ...bars]
}
