import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** What client/examples/namespace_load.rs does, through Hadoop's client, with the same arguments and requests. */
public final class NamespaceLoad {
    public static void main(String[] arguments) throws Exception {
        List<FileSystem> clients = new ArrayList<>();
        while (clients.size() < Integer.parseInt(arguments[2])) {
            // Naming the user gives each client a connection of its own.
            clients.add(FileSystem.newInstance(URI.create(arguments[0]), new Configuration(), arguments[1]));
        }
        ExecutorService threads = Executors.newFixedThreadPool(clients.size());
        try (Scanner requests = new Scanner(System.in)) {
            while (requests.hasNextLine()) {
                System.out.println(execute(threads, clients, requests.nextLine().split(" ")));
            }
        } finally {
            threads.shutdownNow();
        }
    }

    private static int execute(ExecutorService threads, List<FileSystem> clients, String[] request) throws Exception {
        boolean create = request[0].equals("create");
        int files = Integer.parseInt(request[2]);
        int calls = Integer.parseInt(request[3]);
        List<Callable<Integer>> tasks = new ArrayList<>();
        for (FileSystem client : clients) {
            String directory = request[1] + "/" + tasks.size();
            tasks.add(() -> repeat(client, create, directory, files, calls));
        }
        int found = 0;
        for (Future<Integer> task : threads.invokeAll(tasks)) {
            found += task.get();
        }
        return found;
    }

    private static int repeat(FileSystem client, boolean create, String directory, int files, int calls)
            throws Exception {
        int found = 0;
        for (int call = 0; call < calls; call++) {
            Path path = new Path(directory + "/" + call % files);
            if (create) {
                client.create(path, false).close();
                found++;
            } else {
                FileStatus status = client.getFileStatus(path);
                found += status.isFile() && status.getLen() == 0 ? 1 : 0;
            }
        }
        return found;
    }
}
