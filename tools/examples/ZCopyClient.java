// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * zcopy-client in Java. Only printPath() knows of SDP, so start it with
 * "sdpctl run --policy sdp java ZCopyClient.java HOST PORT". Under the default
 * policy, the first blocks may go by TCP.
 */
public class ZCopyClient {
	static final int BLOCKS = 8;
	static final int BLOCK_SIZE = 1024 * 1024;
	static final int PERIOD = 251;

	static void sendBlocks(SocketChannel server) throws IOException {
		// Java would copy a buffer on the heap to a direct one first.
		ByteBuffer block = ByteBuffer.allocateDirect(BLOCK_SIZE);
		byte[] pattern = new byte[BLOCK_SIZE + PERIOD];

		for (int i = 0; i < pattern.length; i++)
			pattern[i] = (byte)(i % PERIOD);
		for (int i = 0; i < BLOCKS; i++) {
			block.clear();
			block.put(pattern, i * BLOCK_SIZE % PERIOD, BLOCK_SIZE);
			block.flip();
			while (block.hasRemaining())
				server.write(block);
		}
	}

	// Java cannot ask for SDP_INFO, but /proc/net/sdp says as much.
	static void printPath(SocketChannel server) throws IOException {
		String port = String.format(":%04X",
					    server.socket().getLocalPort());
		Path table = Path.of("/proc/net/sdp");

		if (Files.exists(table)) {
			for (String line : Files.readAllLines(table)) {
				String[] row = line.trim().split(" +");

				if (!row[1].endsWith(port))
					continue;
				System.out.printf("path: %s, device %s%n",
						  row[8], row[9]);
				System.out.printf("bytes sent: BCopy %s, " +
						  "ZCopy %s, TCP %s%n",
						  row[11], row[13], row[15]);
				return;
			}
		}
		System.out.println("path: plain TCP");
	}

	public static void main(String[] args) throws IOException {
		if (args.length != 2) {
			System.err.println("usage: ZCopyClient HOST PORT");
			System.exit(1);
		}
		InetSocketAddress address = new InetSocketAddress(
			args[0], Integer.parseInt(args[1]));

		try (SocketChannel server = SocketChannel.open(address)) {
			sendBlocks(server);
			printPath(server);
		}
	}
}
