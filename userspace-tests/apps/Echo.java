// SPDX-License-Identifier: GPL-2.0
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/**
 * "Echo PORT" echoes one connection, with a selector. "Echo PORT HOST" passes
 * its input through that server, with a blocking socket.
 */
public class Echo {
	static void await(SelectionKey key, int event) throws IOException {
		key.interestOps(event);
		key.selector().select();
		key.selector().selectedKeys().clear();
	}

	static void echo(SocketChannel peer, Selector selector)
			throws IOException {
		SelectionKey key = peer.configureBlocking(false)
				       .register(selector, 0);
		ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 16);

		do {
			buffer.flip();
			while (buffer.hasRemaining())
				if (peer.write(buffer) == 0)
					await(key, SelectionKey.OP_WRITE);
			await(key, SelectionKey.OP_READ);
		} while (peer.read(buffer.clear()) >= 0);
	}

	static void serve(int port) throws IOException {
		try (ServerSocketChannel listener = ServerSocketChannel.open();
		     Selector selector = Selector.open()) {
			listener.bind(new InetSocketAddress(port));
			await(listener.configureBlocking(false)
				      .register(selector, 0),
			      SelectionKey.OP_ACCEPT);
			try (SocketChannel peer = listener.accept()) {
				echo(peer, selector);
			}
		}
	}

	static void call(String host, int port) throws IOException {
		try (Socket socket = new Socket(host, port)) {
			new Thread(() -> {
				try {
					System.in.transferTo(
						socket.getOutputStream());
					socket.shutdownOutput();
				} catch (IOException e) {
					throw new UncheckedIOException(e);
				}
			}).start();
			socket.getInputStream().transferTo(System.out);
			System.out.flush();
		}
	}

	public static void main(String[] args) throws IOException {
		if (args.length == 1)
			serve(Integer.parseInt(args[0]));
		else
			call(args[1], Integer.parseInt(args[0]));
	}
}
