import org.HdrHistogram.Histogram;
import org.HdrHistogram.HistogramLogReader;

/** Prints each interval of a log: tag, count, then p50, p90, p99, p99.9 and the maximum in milliseconds. */
public class ReadLog {
    public static void main(String[] args) throws Exception {
        HistogramLogReader log = new HistogramLogReader(args[0]);
        for (Histogram h; (h = (Histogram) log.nextIntervalHistogram()) != null; ) {
            System.out.print(h.getTag() + " " + h.getTotalCount());
            for (double p : new double[] {50, 90, 99, 99.9, 100}) {
                System.out.print(" " + h.getValueAtPercentile(p) / 1e6);
            }
            System.out.println();
        }
    }
}
